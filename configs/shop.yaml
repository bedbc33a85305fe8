# A shop's customers, their contacts, orders and order lines, parents first.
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
  customers:
    schedule: "*/5 * * * *"
    poll: {from: shop, table: customers, watermark: updated_at}
    steps:
      - commit:
          to: crm
          object: Account
          key: Legacy_Id__c
          fields:
            Legacy_Id__c: id
            Name: name
            Parent.Legacy_Id__c: head_office_id # another row of this table
            Type: {const: Customer, write: on_create} # the sales team may change it
            Phone: {value: phone, write: if_empty}
            Website: {value: website, skip_null: true}

  contacts:
    after: [customers]
    poll: {from: shop, table: contacts, watermark: updated_at}
    steps:
      - commit:
          to: crm
          object: Contact
          key: Legacy_Id__c
          fields:
            Legacy_Id__c: id
            Account.Legacy_Id__c: customer_id
            LastName: {value: surname, truncate: true}
            Email: email
    on_delete:
      max: 25%
      steps:
        - commit: {to: crm, object: Contact, operation: delete, key: Legacy_Id__c, fields: {Legacy_Id__c: id}}

  orders:
    after: [customers, contacts]
    poll: {from: shop, table: orders, watermark: updated_at}
    steps:
      - name: find-owner
        enrich:
          from: crm
          object: User
          match: {Email: seller_email}
          expect: one
          set: {owner: "found[0].Id"}
      - commit:
          to: crm
          object: Opportunity
          key: Legacy_Id__c
          fields:
            Legacy_Id__c: id
            Account.Legacy_Id__c: customer_id
            OwnerId: owner
            Name: '"Order " + id'
            CloseDate: placed_on
            Amount: net * 1.2
            StageName:
              value: status
              map: {P: Closed Won, X: Closed Lost}
              default: Prospecting

  order-lines:
    after: [orders]
    poll: {from: shop, table: order_lines} # no watermark, so every run compares all rows
    steps:
      - commit:
          to: crm
          object: Order_Line__c
          key: Legacy_Id__c
          fields:
            Legacy_Id__c: joinText("-", order_id, line)
            Opportunity__r.Legacy_Id__c: order_id
            Sku__c: sku
            Quantity__c: quantity
