package web

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"syncd/internal/health"
	"syncd/internal/job"
)

const (
	// jobLabel is not "job", because Prometheus uses that label for the scrape job.
	jobLabel        = "sync_job"
	connectionLabel = "connection"

	// collectTimeout limits the state reads of one scrape.
	collectTimeout = 10 * time.Second
)

var (
	lagGauge = newGaugeDesc("syncd_lag_seconds", jobLabel,
		"Time since the start of the last run that left nothing queued, plus the replication delay.")
	lastSuccessGauge = newGaugeDesc("syncd_last_success_timestamp_seconds", jobLabel,
		"Start of the last run that left nothing queued, or 0.")
	queuedGauge  = newGaugeDesc("syncd_queued_records", jobLabel, "Records loaded and not yet completed.")
	rejectsGauge = newGaugeDesc("syncd_rejects", jobLabel, "Failed records that await an automatic or manual retry.")
	pushesGauge  = newGaugeDesc("syncd_open_pushes", jobLabel, "Pushes that no run has finished.")
	failingGauge = newGaugeDesc("syncd_failing", jobLabel, "1 if the job's health is failing.")
	pausedGauge  = newGaugeDesc("syncd_paused", jobLabel, "1 if the job is paused.")
	runningGauge = newGaugeDesc("syncd_running", jobLabel, "1 while a run is in progress.")

	oldestQueuedGauge = newGaugeDesc("syncd_oldest_queued_seconds", jobLabel, "Age of the oldest queued change, or 0.")
	replicationGauge  = newGaugeDesc("syncd_replication_delay_seconds", jobLabel,
		"How far the source is behind its primary, or 0.")
	healthGauge = prometheus.NewDesc("syncd_health", "1 for the job's health, and 0 for the other levels.",
		[]string{jobLabel, "health"}, nil)
	problemGauge = prometheus.NewDesc("syncd_problem", "1 for each problem that the job has.",
		[]string{jobLabel, "code"}, nil)

	quotaRemainingGauge = newGaugeDesc("syncd_api_allowance_left", connectionLabel,
		"Daily API calls that syncd may still make, excluding the reserve.")
	quotaMaxGauge = newGaugeDesc("syncd_api_allowance_max", connectionLabel, "The daily limit of API calls.")
)

func newGaugeDesc(name, labelName, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{labelName}, nil)
}

func newCounter(name, help string, labelNames ...string) *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labelNames)
}

// metrics counts the runs of this process, and reads the gauges from the state at each scrape.
type metrics struct {
	withBackend             func(func(backend))
	runs, records, apiCalls *prometheus.CounterVec
}

func newMetrics(withBackend func(func(backend))) *metrics {
	return &metrics{
		withBackend: withBackend,
		runs:        newCounter("syncd_runs_total", "Runs, by final status.", jobLabel, "status"),
		records:     newCounter("syncd_records_total", "Records, by outcome in the run reports.", jobLabel, "outcome"),
		apiCalls:    newCounter("syncd_api_calls_total", "API calls made by runs that have ended.", jobLabel),
	}
}

func (m *metrics) newHandler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// A compressor allocates more memory than the response occupies.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true})
}

// ObserveRun adds a run to the counters, unless the job was paused and did not run.
func (s *Server) ObserveRun(report *job.Report) {
	if !report.Paused {
		s.metrics.runs.WithLabelValues(report.Job, string(report.Status)).Inc()
		s.metrics.addCounts(report)
	}
}

func (m *metrics) addCounts(report *job.Report) {
	m.apiCalls.WithLabelValues(report.Job).Add(float64(report.APICalls))
	for outcome, count := range map[string]int{
		"read": report.Read, "unchanged": report.Unchanged,
		"successful": report.Successful, "filtered": report.Filtered, "failed": report.Failed,
		"created": report.Created, "updated": report.Updated, "deleted": report.Deleted,
	} {
		m.records.WithLabelValues(report.Job, outcome).Add(float64(count))
	}
}

// initCounters creates a job's missing series with the value 0. A series that first
// appears at 1 has no increase for an alert to detect.
func (m *metrics) initCounters(jobName string) {
	m.addCounts(&job.Report{Job: jobName})
	for _, status := range []job.Status{job.OK, job.FailedRecords, job.Stopped, job.Error} {
		m.runs.WithLabelValues(jobName, string(status))
	}
}

// Describe implements prometheus.Collector. It describes nothing, because the series depend on the config.
func (*metrics) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), collectTimeout)
	defer cancel()
	var jobs []jobStatus
	var quotas []quotaStatus
	var err error
	m.withBackend(func(b backend) {
		jobs, err = b.readJobStatuses(ctx, b.runner.Config.Jobs...)
		quotas = b.listQuotas()
	})
	if err != nil {
		out <- prometheus.NewInvalidMetric(queuedGauge, err)
	}
	for _, j := range jobs {
		collectJobGauges(out, j)
		m.initCounters(j.Name)
	}
	for _, quota := range quotas {
		out <- newGauge(quotaRemainingGauge, float64(quota.Remaining), quota.Connection)
		out <- newGauge(quotaMaxGauge, float64(quota.Max), quota.Connection)
	}
	m.runs.Collect(out)
	m.records.Collect(out)
	m.apiCalls.Collect(out)
}

func collectJobGauges(out chan<- prometheus.Metric, j jobStatus) {
	if j.LagSeconds != nil {
		out <- newGauge(lagGauge, *j.LagSeconds, j.Name)
	}
	var lastSuccess int64
	if j.LastSuccess != nil {
		lastSuccess = j.LastSuccess.Unix()
	}
	out <- newGauge(lastSuccessGauge, float64(lastSuccess), j.Name)
	out <- newGauge(queuedGauge, float64(j.Queued), j.Name)
	out <- newGauge(rejectsGauge, float64(j.Rejects), j.Name)
	out <- newGauge(pushesGauge, float64(j.Pushes), j.Name)
	out <- newGauge(failingGauge, convertToFloat(j.Health == health.Failing), j.Name)
	out <- newGauge(pausedGauge, convertToFloat(j.Paused), j.Name)
	out <- newGauge(runningGauge, convertToFloat(j.Running != nil), j.Name)
	out <- newGauge(oldestQueuedGauge, j.OldestQueuedSeconds, j.Name)
	out <- newGauge(replicationGauge, j.ReplicationDelaySeconds, j.Name)
	for _, level := range health.Levels {
		out <- newGauge(healthGauge, convertToFloat(j.Health == level), j.Name, string(level))
	}
	for _, problem := range j.Problems {
		out <- newGauge(problemGauge, 1, j.Name, problem.Code)
	}
}

func newGauge(desc *prometheus.Desc, value float64, labelValues ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labelValues...)
}

func convertToFloat(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
