"""Every setting. Flags come first, then SELID_* variables, then the TOML file."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, IPvAnyNetwork, SecretStr, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict, SettingsError

from selid.alerts.alert import Severity
from selid.alerts.options import ReadOptions
from selid.errors import UsageError
from selid.learning.limits import Limits

if TYPE_CHECKING:
    from selid.clustering.prototypes import PrototypeIndex
    from selid.clustering.space import Space
    from selid.zeroshot.descriptions import Descriptions

DEFAULT_FILE = Path("selid.toml")


def _words(value: object) -> object:
    """A list may be typed with commas, and a rule id as a number."""
    if isinstance(value, str):
        return [word for part in value.strip("[] ").split(",") if (word := part.strip("\"' "))]
    return [str(item) for item in value] if isinstance(value, list) else value


def _text(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else str(value)


_Listed = BeforeValidator(_words)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SELID_", extra="forbid", frozen=True, env_ignore_empty=True)

    state: Path = Field(Path("selid-state"), description="The folder of the embedded log.")
    kafka: str | None = Field(None, description="Kafka's bootstrap servers, in place of `state`.")
    kafka_config: dict[str, Annotated[SecretStr, BeforeValidator(_text)]] = Field(
        {}, description="Any librdkafka settings, such as TLS and SASL."
    )
    alerts_topic: str = Field("alerts", description="The topic that the SIEM writes.")
    topic_prefix: str = Field(
        "selid", description="What the names of all other topics and groups start with."
    )
    partitions: int = Field(6, ge=1, description="Partitions of the large topics that selid creates.")
    replication: int = Field(-1, ge=-1, description="Their replication factor; -1 is the broker's default.")
    transactions: bool = Field(True, description="Exactly-once delivery on Kafka.")
    retention_days: float = Field(7, gt=0, description="How long alerts and scored alerts stay in the log.")
    retention_gib: float = Field(10, gt=0, description="How much of them the embedded log keeps.")

    fields: dict[str, str] = Field({}, description="Where other JSON and CSV keep each alert field.")
    zeek_conn: bool = Field(False, description="Read Zeek conn records as alerts with attributes.")
    timezone: str = Field("UTC", description="The zone of alert timestamps that name none.")
    vocabulary: str | None = Field(None, description="The product whose numbers verdicts use.")
    descriptions: Path | None = Field(None, description="A file that describes attacks by their attributes.")
    with_original: bool = Field(False, description="Add the source record to each scored alert.")
    mask_secrets: bool = Field(True, description="Mask tokens and passwords in what analysts are shown.")

    window: int = Field(4, ge=1, le=64, description="The window of AE chunking.")
    vector_size: int = Field(512, ge=64, le=4096, multiple_of=64, description="Buckets for feature hashing.")
    similarity: float = Field(0.8, gt=0, le=1, description="The cosine at which an alert joins a cluster.")
    max_clusters: int = Field(100_000, ge=1, description="The cap on prototypes.")
    max_clusters_per_rule: int = Field(4096, ge=1, description="The cap on one rule's prototypes.")

    daily_budget: int = Field(25, ge=0, description="Label requests in any 24 hours.")
    request_hours: float = Field(72, gt=0, description="How long a request stays open.")
    pool_size: int = Field(
        30_000, ge=30, description="Alerts kept to ask about; two thirds are a uniform sample."
    )

    max_miss_rate: float = Field(0.01, gt=0, le=0.2, description="The share of attacks the score may close.")
    closing: bool = Field(True, description="Off, nothing is ever closed.")
    never_close_rules: Annotated[list[str], NoDecode, _Listed] = Field(
        [], description="As `id` or `detector:id`."
    )
    never_close_severities: Annotated[list[Severity], NoDecode, _Listed] = Field(
        [], description="Any of info, low, medium, high and critical."
    )
    never_close_networks: Annotated[list[IPvAnyNetwork], NoDecode, _Listed] = Field(
        [], description="Address ranges, as source or destination."
    )
    settled_days: int = Field(
        14, ge=0, description="A user, host or network seen on this many days is familiar; 0 is never."
    )

    metrics_host: str = Field("127.0.0.1", description="The address that metrics and health are served on.")
    metrics_port: int | None = Field(
        None, ge=0, le=65535, description="Their port; 0 is off. By default 9471 to 9474, by service."
    )
    host: str = Field("127.0.0.1", description="The address that the console binds to.")
    port: int = Field(8470, ge=0, le=65535, description="The console's port; 0 picks a free one.")
    tokens: dict[str, SecretStr] = Field(
        {}, description="The console's tokens, by who holds them; with none, one is made at each start."
    )
    allowed_hosts: Annotated[list[str], NoDecode, _Listed] = Field(
        [], description="Further names that the console answers to, such as a proxy's."
    )
    log_format: Literal["text", "json"] = Field("text", description="`text` or `json`.")

    def read_options(self) -> ReadOptions:
        return ReadOptions(self.fields, self.zeek_conn, self.timezone)

    def limits(self) -> Limits:
        return Limits(
            self.max_miss_rate,
            self.closing,
            frozenset(rule.strip().lower() for rule in self.never_close_rules),
            frozenset(self.never_close_severities),
            tuple(self.never_close_networks),
        )

    def space(self) -> "Space":
        from selid.clustering.space import Space

        return Space(self.window, self.vector_size, self.similarity)

    def empty_index(self) -> "PrototypeIndex":
        from selid.clustering.prototypes import PrototypeIndex

        return PrototypeIndex(
            self.vector_size, self.similarity, self.max_clusters_per_rule, self.max_clusters
        )

    def described_attacks(self) -> "Descriptions | None":
        from selid.zeroshot.descriptions import Descriptions

        return Descriptions.parse(_read_text(self.descriptions)) if self.descriptions else None


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8: save it as UTF-8") from None


def _flattened(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """TOML reads an unquoted `sasl.username` as a table within a table."""
    flat: dict[str, Any] = {}
    for name, value in table.items():
        flat |= _flattened(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def load_settings(flags: Mapping[str, Any], file: Path | None = None) -> Settings:
    file = file or (DEFAULT_FILE if DEFAULT_FILE.exists() else None)
    try:
        written = tomllib.loads(_read_text(file)) if file else {}
        layers = [written, EnvSettingsSource(Settings)(), dict(flags)]
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{file} is not valid TOML: {error}") from None
    except SettingsError as error:
        raise UsageError(f"{error}: a table in a variable is written as JSON") from None
    merged: dict[str, Any] = {}
    for layer in layers:
        if layer.get("state") and layer.get("kafka"):
            raise UsageError("give either state or kafka, not both")
        if "state" in layer:
            merged["kafka"] = None
        for name, value in layer.items():
            # Tables merge, so that a password can come from a variable and the rest from the file.
            merged[name] = merged.get(name, {}) | _flattened(value) if isinstance(value, dict) else value
    try:
        return Settings(**merged)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        cause = "there is no such setting" if problem["type"] == "extra_forbidden" else problem["msg"]
        raise UsageError(f"setting {problem['loc'][0]}: {cause}") from None
