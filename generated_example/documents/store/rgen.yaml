version: 1
prefix: documents

types:
  Upload: {user: string, text: string}
  Page: {number: int, text: string}

maps:
  Indexed: {key: string, value: int64, slot: docs, doc: Indexed counts the words that each user has in the index.}

rate_limiters:
  Uploads: {params: {user: string}, limits: [10/m], doc: Uploads is for whoever starts runs on behalf of users.}

queues:
  OCR: {value: Page, result: string, max_active: 8, lease: 2s, max_attempts: 3, backoff: 50ms}

workflows:
  Document:
    input: Upload
    result: int
    slot: docs # as Indexed has, for the commit
    lease: 2s # short, so that the demo soon recovers from its kill
    steps:
      Charge: {max_attempts: 5, backoff: 100ms}
      Refund: {max_attempts: unlimited}
      Split: {result: "[]Page"}
      Read: {queue: OCR}
      Index: {result: int}
    signals:
      Approval: bool
