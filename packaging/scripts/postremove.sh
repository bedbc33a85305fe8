#!/bin/sh
# Even a purge keeps the state: without it, a new installation could insert records again.
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
fi
exit 0
