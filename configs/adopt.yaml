# Link each customer to its manually created account, and insert the other customers.
# Two accounts that match one row, or two rows that match one account, are rejects.
connections:
  shop:
    url: ${DB_URL}
    password: ${DB_PASSWORD}
  crm:
    type: salesforce
    url: ${SF_URL}
    client_id: ${SF_CLIENT_ID}
    client_secret: ${SF_CLIENT_SECRET}

jobs:
  adopt-accounts:
    poll: {from: shop, table: customers, watermark: updated_at}
    steps:
      - name: find-adopted # so that a renamed customer keeps its account
        enrich:
          from: crm
          object: Account
          match: {Legacy_Id__c: id}
          set: {account: "found[0].Id"}
      - name: find-match
        accept: account == nil
        enrich:
          from: crm
          object: Account
          match: {Name: name, BillingPostalCode: postal}
          expect: at_most_one
          set: {account: "found[0].Id"}
      - name: adopt
        accept: account != nil
        commit:
          to: crm
          object: Account
          operation: update
          key: Id
          fields:
            Id: account
            Legacy_Id__c: id
            Phone: {value: phone, write: if_empty}
      - name: add
        accept: account == nil
        commit:
          to: crm
          object: Account
          operation: insert
          fields:
            Legacy_Id__c: id
            Name: name
            BillingPostalCode: postal
            Phone: phone
