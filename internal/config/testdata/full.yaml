x-crm: &crm
  to: crm
  object: Account
  key: legacy_id__c

history: 1d12h
http: {listen: "0.0.0.0:8080", token: ${HTTP_TOKEN:-sesame}}

connections:
  legacy:
    url: mysql://sync@db.internal:3306/erp?tls=true
    password: ${DB_PASSWORD:-hunter2}
    timezone: Europe/Paris
  local:
    url: sqlite:data/legacy.db?mode=ro
  crm:
    type: salesforce
    url: https://acme.my.salesforce.com/
    client_id: app
    client_secret: ${SF_CLIENT_SECRET:-hush}
    api_version: v62
  marketing:
    type: HubSpot
    token: pat
    reserve: 5000
  drop:
    type: file
    path: inbox
    delimiter: tab

jobs:
  contacts:
    after: accounts
    max_concurrency: 32
    poll: {from: drop, files: *.csv, move_to: done}
    steps:
      - for_each: [phone, "n/a"]
        commit:
          to: marketing
          object: contacts
          key: email
          size: streaming
          fields: {email: email}
  accounts:
    schedule: */5 * * * *
    was: old-accounts
    poll:
      from: legacy
      query: |
        SELECT id, name FROM accounts
        WHERE note <> 'a: !b #[c]'
      key: id
      watermark: [created_at, updated_at]
      sweep: off
    max_failed_records: -1
    steps:
      - name: look-up
        enrich: {from: crm, object: Account, match: {Name: name}}
      - accept: !exists
        commit:
          <<: *crm
          size: 2000
          fields:
            Legacy_Id__c: id
            Account.Legacy_Id__c: parent_id
            BillingPostalCode: {const: 01234}
            Type:
              value: kind
              map: {1: Customer, 01: Old, no: null, ~: None}
              default: Other
              write: if_empty
      - policy: ONLY_FAILURES
        log: error.message
    on_complete: {webhook: "https://hooks.example.com/T0/B0", when: always}
    on_delete:
      steps:
        - commit: {<<: *crm, operation: delete, fields: {Legacy_Id__c: id}}
  orders:
    push: {key: number}
    steps:
      - commit: {to: drop, object: orders.csv, fields: {number: number}}
