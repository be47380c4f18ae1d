version: 1
locks:
  Orders: {params: {id: int64}}
