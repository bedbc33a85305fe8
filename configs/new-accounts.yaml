# Add to Salesforce the accounts whose names it does not have yet.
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
  new-accounts:
    schedule: "*/5 * * * *"
    poll:
      from: legacy
      table: accounts
      where: postal = '94105'
      key: id
      watermark: updated_at
    steps:
      - name: look-up
        enrich:
          from: crm
          object: Account
          match: {Name: name}
      - name: add-new
        accept: "!exists"
        commit:
          to: crm
          object: Account
          key: Legacy_Id__c
          fields:
            Legacy_Id__c: id
            Name: name
            BillingPostalCode: postal
