package sqlsource

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"syncd/internal/database"
	"syncd/internal/poll"
)

// addWarning appends a formatted warning to diagnosis.
func addWarning(diagnosis *poll.Diagnosis, format string, args ...any) {
	diagnosis.Warnings = append(diagnosis.Warnings, fmt.Sprintf(format, args...))
}

// Diagnose implements poll.Diagnoser.
func (s *Source) Diagnose(ctx context.Context) (poll.Diagnosis, error) {
	session, err := s.db.OpenSession(ctx)
	if err != nil {
		return poll.Diagnosis{}, err
	}
	defer session.Close()
	diagnosis := poll.Diagnosis{Zone: s.db.Zone().String()}
	if err := s.checkRowSecurity(ctx, session); errors.Is(err, poll.ErrRowsHidden) {
		diagnosis.HiddenRows = err.Error()
	} else if err != nil {
		return poll.Diagnosis{}, err
	}
	if len(s.watermarks) == 0 {
		return diagnosis, nil
	}
	if err := s.checkIndexes(ctx, session, &diagnosis); err != nil {
		return poll.Diagnosis{}, err
	}
	if err := s.checkTransactions(ctx, session, &diagnosis); err != nil {
		return poll.Diagnosis{}, err
	}
	return diagnosis, nil
}

// checkIndexes adds a warning or a note for each watermark column that an index could serve and none is known to.
func (s *Source) checkIndexes(ctx context.Context, session *database.Session, diagnosis *poll.Diagnosis) error {
	table := s.spec.Table.Value
	for _, c := range s.watermarks {
		indexable := s.spec.Table.IsSet() && s.canUseIndex(&c)
		if c.isIndexed || !indexable {
			continue
		}
		isView, err := session.IsView(ctx, table)
		if err != nil {
			return err
		}
		if isView {
			diagnosis.Notes = append(diagnosis.Notes, fmt.Sprintf("%s is a view, which shows no indexes; "+
				"see that watermark %q has one in its own table, or each poll scans that", table, c.Name))
			continue
		}
		name := s.db.Quote(strings.NewReplacer(".", "_", "`", "", `"`, "").Replace(table) + "_" + c.Name)
		addWarning(diagnosis,
			"watermark %q has no index, so each poll scans the table; run: CREATE INDEX %s ON %s (%s)",
			c.Name, name, s.from, c.Quoted)
	}
	return nil
}

// checkTransactions sets diagnosis.SeesTransactions, and adds a warning if open transactions cannot be listed.
func (s *Source) checkTransactions(ctx context.Context, session *database.Session, diagnosis *poll.Diagnosis) error {
	activity, err := session.QueryActivity(ctx)
	if err != nil {
		return err
	}
	replication, err := session.QueryReplication(ctx)
	if err != nil {
		return err
	}
	user, err := session.CurrentUser(ctx)
	if err != nil {
		return err
	}
	diagnosis.SeesTransactions = activity.Visible && !replication.IsReplica
	risk := fmt.Sprintf("so a row of one that lasts longer than overlap (%s) may be left to a sweep", s.spec.Overlap)
	grant := session.FormatActivityGrant(user)
	switch {
	case replication.IsReplica:
		addWarning(diagnosis,
			"the server is read-only or may be a replica, and cannot list the open transactions of a primary, %s; "+
				"poll the primary, or set overlap above its longest transaction", risk)
		if replication.MissingPrivilege != "" {
			addWarning(diagnosis, "the database user cannot see how far the replica is behind, so the job's lag "+
				"omits that; run: GRANT %s ON *.* TO %s", replication.MissingPrivilege, user)
		}
	case activity.Untracked:
		addWarning(diagnosis, "the server does not record open transactions, %s; set track_activities = on", risk)
	case !activity.Visible && grant != "":
		addWarning(diagnosis, "the database user cannot see open transactions, %s; raise overlap, or run: %s",
			risk, grant)
	case activity.Oldest.IsZero():
		addWarning(diagnosis, "the age of open transactions is unknown at present, which delays the watermark; "+
			"look for a prepared transaction, or a monitor that reads innodb_trx without pause")
	}
	return nil
}
