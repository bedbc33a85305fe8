// Package fingerprint computes the hashes that a job's state stores:
//
//   - the job definition, which changes with any edit that affects what a run does;
//   - the row digest, which changes when a row has to be processed again;
//   - the connection IDs, step IDs, object IDs and key spaces in the ledger;
//   - the registry, by which connections and commit steps keep their IDs through edits.
//
// Every string that is hashed here is stored format. If one changes, an upgrade
// resends every row, or no longer knows which records a step has created. Each
// is therefore built from literals in this package, so that it depends on no
// String method, constant value or field order in package config.
package fingerprint
