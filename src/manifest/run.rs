//! Run manifests, written straight in canonical form.
//!
//! The general canonicaliser would take most of an ingest. A property test holds the two equal.

use chrono::{DateTime, SecondsFormat, Utc};

use super::document::API_VERSION;
use crate::base::digest::Digest;
use crate::model::mode::Mode;
use crate::model::names;
use crate::model::states::Drift;

/// All that a run's digest covers.
#[derive(Debug, Clone, Copy)]
pub struct RunFacts<'a> {
    pub external_id: &'a str,
    pub host: &'a str,
    pub file_name: &'a str,
    /// From [`observed_text`].
    pub observed_at: &'a str,
    pub environment: &'a str,
    pub implementation: &'a str,
    pub protocol: &'a str,
    pub workload: &'a str,
    pub samples: i64,
    /// Mean, standard deviation, minimum and maximum.
    pub milliseconds: [f64; 4],
    /// In the same order.
    pub nanoseconds: [i64; 4],
    pub interval_ns: [i64; 2],
}

/// What the names and titles of a problem's runs have in common.
pub struct ProblemNames {
    slug: String,
    title: String,
}

impl ProblemNames {
    pub fn new(level: &str, problem: &str, precision: Option<&str>) -> Self {
        Self {
            slug: names::slug(&names::problem_tag(level, problem, precision)),
            title: names::problem_title(problem),
        }
    }
}

pub struct RunMetadata<'a> {
    pub problem: &'a ProblemNames,
    pub mode: Mode,
    pub host_label: &'a str,
    pub drift: Drift,
}

pub fn observed_text(observed_at: DateTime<Utc>) -> String {
    observed_at.to_rfc3339_opts(SecondsFormat::Millis, true)
}

struct Json<'a>(&'a mut Vec<u8>);

impl Json<'_> {
    #[inline(always)]
    fn raw(&mut self, text: &str) -> &mut Self {
        self.0.extend_from_slice(text.as_bytes());
        self
    }

    /// The inside of a string. serde_json escapes exactly as RFC 8785 does.
    fn text(&mut self, text: &str) -> &mut Self {
        let needs_escapes = text.bytes().fold(false, |any, b| {
            any | (b < b' ') | (b == b'"') | (b == b'\\')
        });
        if !needs_escapes {
            return self.raw(text);
        }
        let quoted = serde_json::Value::from(text).to_string();
        self.raw(&quoted[1..quoted.len() - 1])
    }

    fn integer(&mut self, number: i64) -> &mut Self {
        self.raw(itoa::Buffer::new().format(number))
    }

    fn float(&mut self, number: f64) -> &mut Self {
        self.raw(ryu_js::Buffer::new().format(number))
    }

    fn head(&mut self) -> &mut Self {
        self.raw(r#"{"apiVersion":""#)
            .raw(API_VERSION)
            .raw(r#"","kind":"BenchmarkRun","#)
    }
}

impl RunFacts<'_> {
    pub fn digest(&self) -> Digest {
        let mut text = Vec::with_capacity(1024);
        self.write_spec(Json(&mut text).head());
        Digest::of(text)
    }

    /// Appends the whole manifest.
    pub fn write(&self, metadata: &RunMetadata<'_>, out: &mut Vec<u8>) {
        let RunMetadata {
            problem,
            mode,
            host_label,
            drift,
        } = *metadata;
        let title = [&problem.title, " · ", mode.title(), " · ", host_label].concat();

        let mut json = Json(out);
        json.head().raw(r#""metadata":{"#);
        if drift.has_changed() {
            json.raw(r#""labels":{"drift":""#)
                .text(&drift.to_string())
                .raw(r#""},"#);
        }
        json.raw(r#""name":""#);
        names::write_slug(
            &["kernelbench", self.host, mode.name(), &problem.slug],
            json.0,
        );
        json.raw(r#"","title":""#)
            .text(names::fit_title(&title))
            .raw(r#""},"#);
        self.write_spec(&mut json);
    }

    fn write_spec(&self, json: &mut Json<'_>) {
        json.raw(r#""spec":{"environmentDigest":""#)
            .raw(self.environment);
        json.raw(r#"","implementationDigest":""#)
            .raw(self.implementation);
        json.raw(r#"","measurements":[{"metric":"latency","statistic":"std","unit":"ns","value":"#);

        let [mean_ms, std_ms, min_ms, max_ms] = self.milliseconds;
        let [mean_ns, std_ns, min_ns, max_ns] = self.nanoseconds;
        let [low_ns, high_ns] = self.interval_ns;
        json.integer(std_ns);
        json.raw(r#"}],"observedAt":""#).raw(self.observed_at);
        json.raw(r#"","protocolDigest":""#).raw(self.protocol);
        json.raw(r#"","sourceNative":{"benchmark":""#)
            .text(self.host)
            .raw("/")
            .text(self.file_name);
        json.raw(r#"","externalId":""#).text(self.external_id);
        json.raw(r#"","metrics":{"max_ms":"#).float(max_ms);
        json.raw(r#","mean_ms":"#).float(mean_ms);
        json.raw(r#","min_ms":"#).float(min_ms);
        json.raw(r#","std_ms":"#).float(std_ms);
        json.raw(r#"},"source":"kernelbench"},"status":"passed","timing":{"latencyNs":{"#);
        json.raw(r#""confidence95":["#)
            .integer(low_ns)
            .raw(",")
            .integer(high_ns);
        json.raw(r#"],"maximum":"#).integer(max_ns);
        json.raw(r#","mean":"#).integer(mean_ns);
        json.raw(r#","minimum":"#).integer(min_ns);
        json.raw(r#"},"primaryStatistic":"mean","samples":"#)
            .integer(self.samples);
        json.raw(r#"},"workloadDigest":""#)
            .raw(self.workload)
            .raw(r#""}}"#);
    }
}
