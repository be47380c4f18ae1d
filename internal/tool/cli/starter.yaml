# Your application's Redis objects. "go generate" turns each into a field of
# the generated Store.
#
# For completion in an editor, run "go tool rgen schema > rgen.schema.json" and
# remove the first # from the next line.
## yaml-language-server: $schema=rgen.schema.json
version: 1

# Starts every Redis key. Changing it later strands what is stored.
prefix: app

# Packages whose types you use below, as in "value: domain.Profile".
# imports:
#   domain: example.com/app/domain

# Structs for rgen to write. Put a type with brackets or a star in quotes.
types:
  Order: {id: int64, items: "[]string", placed_at: time.Time}

# s.Orders.Do(ctx, id, func(ctx context.Context) error { ... })
locks:
  Orders: {params: {id: int64}, lease: 30s}

# s.Stock.Add(ctx, "sku-1", -1, collection.Min(0))
maps:
  Stock: {key: string, value: int64}

# s.Fulfil.Offer(ctx, order), and s.Fulfil.Consume(ctx, handler)
queues:
  Fulfil: {value: Order, max_attempts: 5, backoff: 1s}

# The other sections are rw_locks, semaphores, latches, rate_limiters, buckets,
# lists, sets, sorted_sets, counters, geos, bitmaps, hyperloglogs,
# delayed_queues, topics and schedules.
