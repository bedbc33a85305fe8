connections:
  legacy:
    url: sqlite:legacy.db
  crm:
    type: salesforce
    url: MOCK_URL
    client_id: syncd
    client_secret: secret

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
