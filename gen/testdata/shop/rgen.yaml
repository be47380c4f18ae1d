# Every kind, variant and option.
version: 1
package: shop
prefix: shop
initialisms: [sku]
imports:
  domain: example.com/app/domain

types:
  Order: {id: int64, sku: domain.SKU, tags: "[]string", placed_at: time.Time}
  Event: {endpoint: string, tenant: int64, urgent: bool, n: int}
  line_item:
    doc: Line is one row of an order.
    go_name: Line
    fields:
      api_url: string
      userID: int64
      qty: {type: int, go_name: Quantity, doc: Quantity is at least 1.}

locks:
  Orders:   {params: {id: int64}, lease: 30s, reentrant: true, slot: sale, slot_by: id}
  Seats:
    doc: |
      Seats guards a booking.
      Hold it while taking the payment.
    params: {show: string, seat: int, type: string, ctx: bool}
    tokens: counter
  Migration: {}
  Payout:   {quorum: true}
  Accounts: {quorum: true, params: {id: int64}, lease: 1500ms}
  Goods:    {params: {id: int64}, protocol: redisson, redis_key: "lock:good:{id}", reentrant: true}
rw_locks:
  Catalog: {}
  Pages:   {params: {path: string}, lease: 1m}
semaphores:
  Exports: {permits: 3}
  Uploads: {params: {user: int64}, permits: 2}
latches:
  Batch: {params: {id: string}, ttl: 1h}
rate_limiters:
  API: {params: {tenant: string}, limits: [10/s, 1000/h]}
  SMS: {limits: [{rate: 100/5m, burst: 1}]}

maps:
  Plans:  {key: string, value: domain.Profile, local_cache: {size: 500, ttl: 30s}}
  Stock:  {key: domain.SKU, value: int64, slot: sale}
  Prices: {key: domain.SKU, value: domain.Cents, numeric: true}
  Carts:  {params: {user: int64}, key: domain.SKU, value: Line, ttl: 24h, codec: json}
buckets:
  Profile: {params: {user: int64}, value: domain.Profile, ttl: 10m}
  Banner:  {value: "[]byte", codec: raw}
  Theme:   {value: string, local_cache: {}}
  Motto:   {value: string, codec: domain.Shouting}
lists:
  History: {params: {user: int64}, value: Order}
  Recent:  {value: string, ttl: 1h}
sorted_sets:
  Usage:   {params: {day: string}, value: string, score: int64, ttl: 48h}
  LapTime: {value: int64, score: float64, order: lowest}
sets:
  SeenOn: {params: {day: string}, value: string, ttl: 48h}
  Buyers: {params: {sku: domain.SKU}, value: int64}
counters:
  order_ids: {block: 100}
  Hits:      {ttl: 1m}
geos:
  Vans:  {value: string, ttl: 5m}
  Shops: {value: string}
bitmaps:
  Online: {ttl: 5m}
  Active: {params: {day: string}}
hyperloglogs:
  Today:    {value: string, ttl: 24h}
  Visitors: {value: string, go_name: Guests}

queues:
  Fulfil: {value: Order, lease: 15s, max_attempts: 5, backoff: 1s, max_backoff: 1m, capacity: 1000, slot: sale}
  Inbox:  {params: {tenant: string}, value: "*Order", max_attempts: unlimited, backoff: 0s, slot_by: tenant}
  Hooks:
    value: Event
    order_by: {field: endpoint, rate: 500/s}
    fair_by: {field: tenant, max_active: 10, rate: {rate: 1000/s, burst: 50}}
    priority_by: urgent
    max_active: 200
    rate: 5000/s
    timeout: 10s
    dedupe: 24h
  Mail:  {value: "*domain.Mail", order_by: to, fair_by: team_id, priority_by: weight}
  Bills: {value: Order, result: Line, keep: 24h, batches: true}
  Refresh: {value: Event, debounce: {by: endpoint, for: 5s, max: 1m}, failures: true}
delayed_queues:
  Reports: {params: {team: int}, value: string, result: "[]string", codec: json}
  Unpaid: {value: int64, slot: sale}
topics:
  Paid:    {value: Order, groups: [billing, email]}
  Events:  {value: Event, groups: [search], order_by: endpoint, partitions: 4}
  Audit:   {value: string, groups: []}
  Ledger:  {params: {shop: int}, value: "[]byte", codec: raw, groups: [], retain: 168h, order_by: {header: key, rate: 5/s}, priority_by: {header: urgency}}
  Changed: {params: {sku: domain.SKU}, value: "map[string]int"}
schedules:
  Nightly: {cron: "0 2 * * *", zone: Europe/Berlin, missed: all, max_attempts: 3, timeout: 1h}
  Sweep:   {params: {region: string}, every: 30s, missed: skip, max_attempts: unlimited}
workflows:
  Checkout:
    input: Order
    result: "[]Line"
    slot: sale
    keep: 48h
    max_active: 100
    rate: 50/s
    steps:
      reserve_stock: {doc: Takes the goods off the shelf.}
      Charge: {result: int64, max_attempts: unlimited, backoff: 0s, timeout: 10s}
      Bill:   {queue: Bills}
      Ship:   {queue: Fulfil}
    signals:
      Approval: bool
      abort:    {type: "struct{}", go_name: Withdrawn}
  Onboard: {input: "*Event", order_by: endpoint, fair_by: {field: tenant, max_active: 2}, lease: 1m}
