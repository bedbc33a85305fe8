# Each night, write the customers that have changed to one new file.
connections:
  shop:
    url: ${DB_URL}
    password: ${DB_PASSWORD}
  exports: {type: file, path: "${EXPORT_FOLDER}"}

jobs:
  export:
    schedule: "30 2 * * *"
    poll: {from: shop, table: customers, watermark: updated_at}
    steps:
      - commit:
          to: exports
          object: customers-{date}.jsonl
          fields: {id: id, name: name, postal: postal}
