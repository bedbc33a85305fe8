# Merge two databases into one object. Both identify a customer by the same number.
# Each job sends only its own fields, so a change in either database does not
# overwrite the fields that come from the other.
connections:
  erp:
    url: ${ERP_URL} # such as mariadb://sync@erp.internal:3306/erp
    password: ${DB_PASSWORD}
  billing:
    url: ${BILLING_URL} # such as postgres://sync@billing.internal:5432/billing
    password: ${DB_PASSWORD}
  crm:
    type: salesforce
    url: ${SF_URL} # such as https://acme.my.salesforce.com
    client_id: ${SF_CLIENT_ID}
    client_secret: ${SF_CLIENT_SECRET}

jobs:
  customers:
    schedule: "*/5 * * * *"
    poll: {from: erp, table: customers, watermark: updated_at}
    steps:
      - commit:
          to: crm
          object: Account
          key: Legacy_Id__c
          fields:
            Legacy_Id__c: id
            Name: name
            BillingCity: city

  revenue:
    after: [customers] # so that the account exists
    poll:
      from: billing
      query: SELECT customer_id, sum(total) AS revenue FROM invoices GROUP BY customer_id
      key: customer_id
    steps:
      - commit:
          to: crm
          object: Account
          operation: update # a customer that exists only in billing becomes a reject
          key: Legacy_Id__c
          fields:
            Legacy_Id__c: customer_id
            AnnualRevenue: revenue
