# An org with a custom object that has a field of every kind.
objects:
  - name: Account
    duplicate_rule: {fields: [Name, BillingCity]}
    records:
      - {Name: Acme, BillingCity: Oslo, BillingPostalCode: 01234, Legacy_Id__c: a1}
  - name: Order__c
    fields:
      - {name: Number__c, type: double, precision: 10, external_id: true, unique: true}
      - {name: Code__c, length: 4, external_id: true, unique: true, case_sensitive: true}
      - {name: Batch__c, external_id: true}
      - {name: Account__c, type: reference, reference_to: [Account]}
      - {name: Total__c, type: currency, precision: 6, scale: 2}
      - {name: Count__c, type: int, precision: 3}
      - {name: Paid__c, type: boolean}
      - {name: Due__c, type: date}
      - {name: Placed__c, type: datetime}
      - {name: Slot__c, type: time}
      - {name: Email__c, type: email}
      - {name: State__c, type: picklist, restricted: true, values: [Open, Shipped], default: Open}
      - {name: Tags__c, type: multipicklist, values: [a, b]}
      - {name: Notes__c, type: textarea, length: 32768}
      - {name: Origin__c, create_only: true}
      - {name: Score__c, type: double, read_only: true}
faults:
  late_by: 50ms
