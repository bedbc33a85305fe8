# Write failures to a table, where the owners of the data can see them.
# A failed row is also stored as a reject, and retried.
connections:
  legacy:
    url: ${DB_URL} # such as mysql://sync@db.internal:3306/erp
    password: ${DB_PASSWORD}
  crm:
    type: salesforce
    url: ${SF_URL} # such as https://acme.my.salesforce.com
    client_id: ${SF_CLIENT_ID}
    client_secret: ${SF_CLIENT_SECRET}

jobs:
  contacts:
    schedule: "*/5 * * * *"
    poll: {from: legacy, table: contacts, watermark: updated_at}
    max_failed_records: -1 # never stop a run, so that every failure reaches the table
    steps:
      - name: send
        commit:
          to: crm
          object: Contact
          key: Legacy_Id__c
          fields:
            Legacy_Id__c: id
            LastName: last_name
            Email: email
      - name: note-error
        policy: only_failures
        commit:
          to: legacy
          object: sync_errors
          operation: upsert # the latest error of each row; insert would keep them all
          key: [source_table, source_id] # needs a unique index on these two
          fields:
            source_table: {const: contacts}
            source_id: id
            step: error.step
            code: error.code
            message: {value: error.message, truncate: true}
            failed_at: now()
