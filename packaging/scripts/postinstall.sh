#!/bin/sh
# An upgrade restarts a running service. Nothing is enabled: the config needs editing first.
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	systemctl try-restart syncd.service
fi
# A service that fails to start must not leave the package half installed.
exit 0
