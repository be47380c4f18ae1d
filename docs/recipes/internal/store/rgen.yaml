version: 1
prefix: recipes

types:
  Payment: {account: string, cents: int64}
  Digest: {user: int64, due: time.Time}

locks:
  Leader: {lease: 10s}

maps:
  Requests: {key: string, value: Payment, ttl: 24h, slot: money}
  Balances: {key: string, value: int64, slot: money}
  Loans: {key: string, value: string}

rate_limiters:
  API: {params: {tenant: string}, limits: [2/m, 1000/h]}

queues:
  Bills: {value: int64, batches: true}
  Exports: {value: string}
  Fulfil: {value: int64}

delayed_queues:
  Digests: {value: Digest}

topics:
  Commands: {value: "[]byte", codec: raw, groups: []}
  Events: {value: "[]byte", codec: raw, groups: [], order_by: {header: book}, retain: 8760h}
