# Every kind and variant, for the commands that talk to Redis.
version: 1
prefix: shop
imports: {domain: example.com/shop/domain}
types:
  Order: {id: int64, sku: domain.SKU, placed_at: time.Time}
  Spot:  {row: int, col: int}

locks:
  Orders:    {params: {id: int64}, slot: sale, slot_by: id}
  Seats:     {params: {show: string, seat: int}, tokens: counter}
  Spots:     {params: {at: Spot}}
  Migration: {}
  Payout:    {quorum: true, params: {id: int}}
  Goods:     {params: {id: int64}, protocol: redisson, redis_key: "lock:[good]:{id}"}
rw_locks:     {Catalog: {}}
semaphores:   {Exports: {permits: 3}}
latches:      {Batch: {params: {id: string}}}
maps:
  Stock: {key: domain.SKU, value: int64, slot: sale}
  Carts: {params: {user: int64}, key: string, value: Order, codec: json}
buckets:      {Profile: {params: {user: int64}, value: domain.Profile, ttl: 10m}}
lists:        {History: {value: Order}}
sets:         {Taken: {value: Spot}}
counters:     {OrderIDs: {}}
geos:         {Shops: {value: string}}
bitmaps:      {Active: {}}
hyperloglogs: {Visitors: {value: string}}
queues:
  Fulfil: {value: Order, slot: sale}
  Inbox:  {params: {tenant: string}, value: string}
  Bills:  {value: Order, result: string, batches: true, fair_by: sku, order_by: id}
schedules:      {Nightly: {cron: "0 2 * * *"}}
rate_limiters:  {API: {params: {tenant: string}, limits: [10/h]}}
sorted_sets:    {Top: {value: string, score: float64, order: lowest}}
delayed_queues: {Unpaid: {value: int64}}
topics:
  Paid:    {value: Order, groups: [billing, email]}
  Changed: {params: {sku: string}, value: int}
