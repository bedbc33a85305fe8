# Read orders from the CSV files in a directory. One step sets variables and the next
# reads them. Each run writes a file of processed records and a file of failed ones.
connections:
  drop: {type: file, path: "${DROP_FOLDER}"}
  reports: {type: file, path: "${REPORT_FOLDER}"}

jobs:
  orders:
    schedule: "@every 1s"
    poll: {from: drop, files: "*.csv", move_to: done}
    steps:
      - name: price
        set:
          total: number(price) * number(quantity)
          large: total >= 100
      - name: check
        accept: total <= 0
        fail: '"order " + order + " has no value"'
      - name: processed
        commit:
          to: reports
          object: processed.csv
          fields: {order: order, total: total, large: large}
      - name: failed
        policy: only_failures
        commit:
          to: reports
          object: failed.csv
          fields: {order: order, step: error.step, reason: error.message}
