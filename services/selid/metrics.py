"""Every metric. Label values come from short fixed lists, never from alerts."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

_SECONDS = (0.005, 0.025, 0.1, 0.25, 1, 5, 30)

# Every service.
READY = Gauge("selid_ready", "1 once the service has read its state, or stands by.", ["service"])
LEADING = Gauge("selid_leading", "1 while this process has the service's work, 0 on standby.", ["service"])
LAG = Gauge("selid_lag_records", "Records that wait for this process.", ["service"])
ABORTS = Counter("selid_aborted_commits_total", "Commits that were rolled back and redone.", ["service"])

# Worker.
RECORDS = Counter("selid_records_total", "Input records: scored, skipped or rejected.", ["outcome"])
DECISIONS = Counter("selid_decisions_total", "Scored alerts.", ["decision", "reason"])
WITHOUT_PAYLOAD = Counter(
    "selid_alerts_without_payload_total", "Scored alerts whose sensor logged no payload."
)
# A rise in either, as a share of alerts, is drift: traffic has moved away from what verdicts have shown.
NOVEL = Counter("selid_novel_alerts_total", "Alerts that fit neither benign traffic nor a known attack.")
UNFAMILIAR = Counter("selid_unfamiliar_alerts_total", "Alerts sent to review as new in content or entities.")
OVERFLOW = Counter("selid_overflow_alerts_total", "Alerts left without a cluster by a cap.")
BATCH_SECONDS = Histogram("selid_batch_seconds", "From reading a batch to its commit.", buckets=_SECONDS)
MODEL_VERSION = Gauge("selid_model_version", "The number of the model that scores; 0 for none.")
MODEL_CREATED = Gauge("selid_model_created_timestamp_seconds", "When that model was trained; 0 for none.")
MODELS_REFUSED = Counter("selid_models_refused_total", "Damaged or incompatible models that were not loaded.")

# Selector.
CLUSTERS = Gauge("selid_clusters", "Published prototypes.")
POOL = Gauge("selid_pool_alerts", "Alerts kept to ask about.")
REQUESTS = Counter("selid_label_requests_total", "Label requests made.", ["reason"])
BUDGET_LEFT = Gauge("selid_budget_remaining", "Requests that the daily budget still allows.")
OPEN_REQUESTS = Gauge("selid_open_requests", "Requests that wait for an analyst.")
QUEUE_AGE = Gauge("selid_oldest_request_age_seconds", "How long the oldest of them has waited.")
VERDICTS = Gauge("selid_verdicts", "Alerts by the verdict that stands for them.", ["verdict"])
UNMATCHED = Gauge("selid_unmatched_verdicts", "Verdicts that match no alert, or several unrelated ones.")
REJECTED_VERDICTS = Counter("selid_rejected_verdicts_total", "Verdicts that could not be read.")
AUDITS = Gauge("selid_audited_closures", "Closed alerts that were picked by chance and answered.")
AUDIT_MISSES = Gauge("selid_audit_misses", "The attacks among them.")
HOLDS = Gauge("selid_holds", "Clusters where closing has stopped because an attack was closed.")
REVISIONS = Counter("selid_revisions_total", "Closures emitted again as review.")

# Trainer.
TRAININGS = Counter("selid_trainings_total", "Trainings: serving, refused, retired or failed.", ["outcome"])
TRAINING_SECONDS = Gauge("selid_last_training_seconds", "How long the last training took.")
