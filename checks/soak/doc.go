// Package soak checks that the syncd binary leaves no row lost, duplicated or stale,
// and that its health recovers. The tests use only syncd's config, commands and network traffic.
//
// In the chaos phase of TestSoak, writers change a real database while syncd is killed
// repeatedly, the database is restarted and the mock CRM injects faults. Then the
// faults stop, syncd runs until it is idle, and the CRM is compared with the table.
// In most scenarios the sweep is off, so nothing repairs what a poll has missed.
//
// A scenario with an operator adds rows that are deleted, leave and re-enter where, or
// are rejected. The operator edits the mapping, corrects or erases rejects, and has syncd
// killed during deletes. The mock must receive no write that a departureLog forbids.
//
// TestCluster runs twenty jobs on three daemons that share a PostgreSQL state. It
// kills, freezes and partitions them, restarts the server, and times each takeover.
// It reads the leases table for that, and nothing else of the state.
//
// TestBlockingFaults runs one daemon, and three. It injects a backlog, a locked and a
// missing table, a second target that is down, a record that always gets a 500, a call
// with no response and silent database connections. A new row must arrive during each.
//
// By default, only TestCluster and two scenarios of TestSoak run, briefly. SYNCD_SOAK=short
// runs everything briefly. make soak sets SYNCD_SOAK=full, which runs each scenario with
// at least 200 kills and 40,000 changes, and logs its counts.
//
// SYNCD_SOAK_SEED seeds the changes, faults and kills. Their interleaving depends
// on scheduling, so a failure may take several runs to reproduce.
package soak
