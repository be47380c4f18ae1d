version: 1
prefix: flows
types:
  Upload: {user: string, pages: int}
  Receipt: {number: int}
maps:
  Credits: {key: string, value: int64, slot: docs}
  Balances: {key: string, value: int64, slot: bank, partitions: 4}
queues:
  OCR: {value: int, result: string, max_attempts: 2, backoff: 0s, keep: 1ms, batches: true}
  Mail: {value: string, capacity: 2, slot: docs}
  Checks: {value: Upload, result: Receipt, codec: json, fair_by: user, partitions: 4}
workflows:
  Document:
    input: Upload
    result: string
    slot: docs
    steps:
      Reserve: {}
      Release: {}
      Charge: {result: Receipt, max_attempts: 3, backoff: 10ms}
      Refund: {max_attempts: 2, backoff: 0s}
      Read: {queue: OCR}
      Tell: {queue: Mail}
      Index: {result: string, timeout: 50ms, max_attempts: 1}
      Archive: {backoff: 1h, max_backoff: 1h}
    signals:
      Approval: bool
      Note: string
  Transfer:
    input: Upload
    order_by: user
    slot: bank
    partitions: 4
    keep: 1h
    steps:
      Debit: {}
      Check: {queue: Checks}
      Scan: {queue: OCR}
    signals:
      Cleared: int
  Survey:
    input: string
    max_active: 1
  Audit:
    input: string
    slot: bank
    partitions: 4
    signals:
      Closed: struct{}
