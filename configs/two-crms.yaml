# Each contact goes to Salesforce, and then to HubSpot with its Salesforce ID.
connections:
  shop:
    url: ${DB_URL}
    password: ${DB_PASSWORD}
  crm:
    type: salesforce
    url: ${SF_URL}
    client_id: ${SF_CLIENT_ID}
    client_secret: ${SF_CLIENT_SECRET}
  marketing:
    type: hubspot
    url: ${HS_URL:-https://api.hubapi.com}
    token: ${HS_TOKEN}

jobs:
  contacts:
    schedule: "*/5 * * * *"
    poll: {from: shop, table: contacts, watermark: updated_at}
    steps:
      - name: salesforce
        commit:
          to: crm
          object: Contact
          key: Legacy_Id__c
          size: 50
          fields: {Legacy_Id__c: id, LastName: surname, Email: email}
          set: {salesforce_id: result.id}
      - name: hubspot
        commit:
          to: marketing
          object: contacts
          key: legacy_id
          fields: {legacy_id: id, lastname: surname, email: email, salesforce_id: salesforce_id}
