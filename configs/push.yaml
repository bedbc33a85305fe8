# Write records that are posted over HTTP to a table of the legacy database:
#   curl -H 'Content-Type: application/json' -d '[{"id": 7, "name": "Acme", "postal": "01234"}]' \
#     localhost:8080/api/jobs/customers/records
http:
  listen: 127.0.0.1:${PORT:-8080}

connections:
  shop:
    url: ${DB_URL}
    password: ${DB_PASSWORD}

jobs:
  customers:
    push: {key: id}
    schedule: "@every 5m" # retries rejects; a push triggers its own run
    steps:
      - commit:
          to: shop
          object: customers
          operation: upsert
          key: id
          fields: {id: id, name: name, postal: postal}
