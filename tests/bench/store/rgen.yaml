version: 1
package: store
prefix: bench

types:
  Order: {id: int64, buyer: int64, sku: string, tags: "[]string", cents: int64, placed_at: time.Time}
  Hook: {tenant: string, endpoint: string, urgency: int64, body: "[]byte"}

locks:
  Keys:   {params: {id: int64}}
  Held:   {params: {id: int64}, lease: 12s}
  Sale:   {params: {sku: string}, slot: sale}
  Shared: {params: {id: int64}, protocol: redisson, redis_key: "bench:shared:{id}"}
rw_locks:
  Shelves: {params: {id: int64}}
semaphores:
  Slots: {params: {id: int64}, permits: 3}
latches:
  Gates: {params: {id: int64}}

rate_limiters:
  API: {params: {tenant: string}, limits: [1000000/s]}

maps:
  Orders: {key: int64, value: Order, slot: sale}
  Stock:  {key: string, value: int64, slot: sale}
  Hot:    {key: int64, value: Order, local_cache: {size: 10000, ttl: 1m}}
buckets:
  Profile: {params: {id: int64}, value: Order}
lists:
  History: {value: Order}
sets:
  Buyers: {value: int64, slot: sale}
sorted_sets:
  Usage: {value: int64, score: int64}
counters:
  Visits: {}

queues:
  Jobs: {value: "[]byte", codec: raw}
  Hooks: {value: Hook, order_by: endpoint, fair_by: tenant, priority_by: urgency}
  Bills: {value: "[]byte", codec: raw, result: string, batches: true}
delayed_queues:
  Later:  {value: "[]byte", codec: raw}
  Unpaid: {value: int64, slot: sale}
topics:
  Events:   {value: "[]byte", codec: raw, groups: [billing]}
  Retained: {value: "[]byte", codec: raw, groups: [billing], retain: 1h}

workflows:
  Chain: {input: int, result: int, steps: {Add: {result: int}, Bill: {queue: Bills}}}
