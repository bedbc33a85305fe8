# syncd's config. Edit it, or generate a job with `syncd init --print`. Then:
#
#   sudo syncd check
#   sudo syncd --once --dry-run
#   sudo systemctl enable --now syncd
#
# Put each secret in a file of its own in /etc/syncd/secrets, of mode 0640 for
# root:syncd, and name it here as ${file:secrets/NAME}. Restart after changing a
# secret, and reload after editing this. systemd 247 to 250 needs an empty
# LoadCredential= under [Service] in `systemctl edit syncd`.

# A directory, or a postgres:// URL that several hosts share.
state: /var/lib/syncd

# The console, /metrics and /healthz. A non-loopback address requires token.
#http:
#  listen: 127.0.0.1:8080
#  token: ${file:secrets/http_token}

connections:
  legacy:
    # mysql://, mariadb://, postgres:// or sqlite:PATH
    url: mysql://sync@db.example/erp
    password: ${file:secrets/db_password}
    # The time zone of the database's timestamps, if it is not UTC.
    #timezone: Europe/Paris
  crm:
    type: salesforce
    # The org's My Domain URL.
    url: https://org.example
    client_id: ${file:secrets/sf_client_id}
    client_secret: ${file:secrets/sf_client_secret}
    # Daily API calls to leave for other clients.
    #reserve: 10%

jobs:
  accounts:
    schedule: "*/5 * * * *"
    poll:
      from: legacy
      table: accounts
      key: id
      # A column that increases when a row changes. Without one, each run compares every row.
      watermark: updated_at
    # Post each change of the job's health, and new rejects.
    #on_complete:
    #  webhook: ${file:secrets/webhook_url}
    steps:
      - commit:
          to: crm
          object: Account
          # An external ID field, so that a changed row updates its record.
          key: Legacy_Id__c
          # Field: column, or an expression over columns.
          fields:
            Legacy_Id__c: id
            Name: name
