version: 1
prefix: shop
initialisms: [SKU]

types:
  Event: {tenant: string, endpoint: string, type: string, order: int64, urgent: bool}
  Bill: {tenant: string, month: string}
  Invoice: {number: int64, cents: int64}
  Mail: {to: string, subject: string}
  Seat: {show: string, row: int, number: int}
  Hold: {by: string, lasts: time.Duration}
  Order: {id: int64, sku: string, cents: int64}

queues:
  Webhooks:
    doc: Webhooks go out in order for each endpoint, and tenants take turns.
    value: Event
    order_by: endpoint
    fair_by: {field: tenant, max_active: 4}
    priority_by: urgent
    rate: 200/s
    backoff: 200ms
  Bills: {value: Bill, result: Invoice, batches: true}
  Parcels: {value: Order, result: string}
  Payouts: {value: Bill, order_by: tenant, partitions: 8}
  Imports: {params: {tenant: string}, value: string}

delayed_queues:
  Reminders: {value: Mail}

topics:
  Paid: {value: Order, groups: [ledger, email], retain: 1h}
  PriceChanged: {value: string}

workflows:
  Purchase:
    input: Order
    result: string
    steps:
      Charge: {result: Invoice}
      Refund: {max_attempts: 1}
      Ship: {queue: Parcels}
    signals:
      Approval: bool

schedules:
  Nightly: {cron: "0 2 * * *", zone: Europe/Berlin}
  Sweep: {every: 5s}

locks:
  Orders: {params: {id: int64}}
  Tenants: {params: {name: string}, lease: 1s}
  Migration: {lease: 5s}

semaphores:
  Exports: {permits: 3}

rate_limiters:
  API: {params: {tenant: string}, limits: [100/m, 1000/h]}
  SMS: {limits: [{rate: 100/5m, burst: 10}]}

maps:
  Stock: {key: string, value: int64}
  Balances: {key: int64, value: int64, partitions: 8}
  Seats: {key: Seat, value: Hold}
  Timeouts: {key: string, value: time.Duration}
  Carts: {key: int64, value: Order, ttl: 30m}

sorted_sets:
  TopSellers: {value: string, score: int64}

buckets:
  Banner: {value: string}

lists:
  History: {value: Order}

counters:
  OrderIDs: {}
