# yaml-language-server: $schema=../../rgen.schema.json
version: 1
prefix: shop
initialisms: [SKU]

# SKU and State are in types.go.
types:
  Order: {id: int64, sku: SKU, buyer: int64, cents: int64, state: State}

# What one commit changes shares "slot: sale", which Redis Cluster needs.
# The leases are short so that the sale recovers from a crash within seconds.
locks:
  Product:
    doc: Product is held from reading a product's price until the order is recorded.
    params: {sku: SKU}
    lease: 3s
    slot: sale

maps:
  Stock:   {key: SKU, value: int64, slot: sale}
  Prices:  {key: SKU, value: int64, slot: sale}
  Shipped: {key: SKU, value: int64, slot: sale}
  Orders:  {key: int64, value: Order, slot: sale}

sets:
  Buyers:
    doc: Buyers are those with an order for the product that has not expired.
    params: {sku: SKU}
    value: int64
    slot: sale

counters:
  OrderIDs: {block: 100}

delayed_queues:
  Unpaid: {value: Order, lease: 3s, slot: sale}

queues:
  Fulfil: {value: Order, lease: 3s, slot: sale}
