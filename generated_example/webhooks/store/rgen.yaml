# yaml-language-server: $schema=../../../rgen.schema.json
version: 1
prefix: hooks

types:
  Event: {tenant: string, endpoint: string, number: int, urgent: bool}
  Bill: {run: string, tenant: string}
  Invoice: {deliveries: int64, cents: int64}
  Summary: {run: string, invoices: int, failed: int, cents: int64}

# What one commit changes shares "slot: hooks", which Redis Cluster needs.
queues:
  Hooks:
    value: Event
    order_by: endpoint
    fair_by: {field: tenant, max_active: 4}
    priority_by: urgent
    max_active: 12
    rate: 150/s
    timeout: 5s
    backoff: 20ms
    max_attempts: 12
    slot: hooks
  Bills:
    doc: Bills are in order for each tenant, so that two runs never charge the same deliveries.
    value: Bill
    result: Invoice
    order_by: tenant
    batches: true
    slot: hooks

schedules:
  # A real service would say {cron: "0 2 * * *", zone: Europe/Berlin}.
  Billing: {every: 2s}

maps:
  Endpoints:
    doc: Endpoints holds each endpoint's URL.
    key: string
    value: string
    local_cache: {size: 1000}
  Revenue:
    doc: Revenue holds the cents of each billing run that is under way.
    key: string
    value: int64
    slot: hooks
  Unbilled:
    doc: Unbilled counts each tenant's deliveries since its last invoice.
    key: string
    value: int64
    slot: hooks

lists:
  Summaries: {value: Summary, slot: hooks}
