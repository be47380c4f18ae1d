version: 1
package: redlock
prefix: bench

locks:
  Keys: {params: {id: int64}, quorum: true}
