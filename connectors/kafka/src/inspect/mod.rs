//! Finding out what a cluster would allow, without reading or writing a record.

#[allow(unsafe_code)]
mod native;

use std::time::Duration;

use rdkafka::error::RDKafkaErrorCode;
use rdkafka::producer::{BaseProducer, Producer};

use crate::admin::{Admin, Answer, NewTopic, code, or_default_if_missing};
use crate::client::SignedIn;
use crate::cluster::without_value;
use crate::watch::Symptoms;
use crate::{Cluster, Topics};

const TIMEOUT: Duration = Duration::from_secs(10);
/// How long each try at the first answer lasts. From the second on, a known cause ends them.
const FIRST_TRIES: [u64; 4] = [1, 2, 4, 8];
const FOR_ERRORS: Duration = Duration::from_millis(50);

/// What an ACL allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "named as in Kafka")]
pub enum Operation {
    Read,
    Write,
    Create,
    Delete,
    Describe,
    DescribeConfigs,
}

/// What a cluster says about a topic or a group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    /// We may do this with it.
    Allows(Vec<Operation>),
    /// We may describe it. What else is not told.
    Visible,
    /// We may not even know whether it exists.
    Hidden,
    /// It does not exist.
    Missing,
}

/// Asks each question once, blocking for some seconds at most. An error says why there was no answer.
pub struct Inspector {
    cluster: Cluster,
    admin: Admin,
    symptoms: Symptoms,
}

impl Inspector {
    /// Connects and signs in.
    pub fn connect(cluster: &Cluster) -> Result<Self, String> {
        let symptoms = Symptoms::default();
        let admin = Admin::new(cluster, symptoms.clone()).map_err(without_value)?;
        let inspector = Self { cluster: cluster.clone(), admin, symptoms };
        for seconds in FIRST_TRIES {
            if inspector.admin.probe.client().fetch_cluster_id(Duration::from_secs(seconds)).is_some() {
                return Ok(inspector);
            }
            inspector.admin.pause(FOR_ERRORS);
            if seconds > FIRST_TRIES[0] && inspector.symptoms.has_error() {
                break;
            }
        }
        Err(inspector.symptoms.explain("no broker answers".into()))
    }

    /// The names of `topics`. A pattern finds those that we may describe.
    pub fn names(&self, topics: &Topics) -> Result<Vec<String>, String> {
        let pattern = match topics {
            Topics::Named(names) => return Ok(names.clone()),
            Topics::Matching(pattern) => {
                crate::consumer::whole_names(pattern).map_err(|it| it.to_string())?
            }
        };
        let metadata =
            self.explained(self.admin.probe.client().fetch_metadata(None, TIMEOUT).map_err(code))?;
        Ok(crate::consumer::matching(&metadata, &pattern))
    }

    /// What we may do with a topic.
    pub fn topic(&self, name: &str) -> Result<Standing, String> {
        self.standing(native::topic_operations(&*self.admin.probe, name, TIMEOUT))
    }

    /// What we may do with a group.
    pub fn group(&self, name: &str) -> Result<Standing, String> {
        self.standing(native::group_operations(&*self.admin.probe, name, TIMEOUT))
    }

    /// Whether a topic is compacted, as far as we may know.
    pub fn is_compacted(&self, topic: &str) -> Result<bool, String> {
        self.explained(or_default_if_missing(self.admin.settings(topic))).map(|settings| settings.compacted)
    }

    /// Why the cluster would refuse to create `topic` with its default settings, if it would.
    pub fn refusal_to_create(&self, topic: &str) -> Result<Option<String>, String> {
        let topic = NewTopic { name: topic, is_trial: true, ..NewTopic::default() };
        Ok(self.explained(self.admin.ask_to_create(&topic))?.err().map(|refusal| refusal.to_string()))
    }

    /// Whether a producer may take this transactional id. It fences any other that has it.
    pub fn may_transact(&self, id: &str) -> Result<bool, String> {
        let mut config = self.cluster.admin_config();
        let producer = config.set("transactional.id", id).create_with_context(self.symptoms.clone());
        let producer: SignedIn<BaseProducer<Symptoms>> = producer.map_err(without_value)?;
        match producer.init_transactions(2 * TIMEOUT).map_err(code) {
            Err(RDKafkaErrorCode::TransactionalIdAuthorizationFailed) => Ok(false),
            answer => self.explained(answer).map(|()| true),
        }
    }

    fn standing(&self, operations: Answer<Option<Vec<Operation>>>) -> Result<Standing, String> {
        use RDKafkaErrorCode::*;
        match operations {
            Err(TopicAuthorizationFailed | GroupAuthorizationFailed) => Ok(Standing::Hidden),
            Err(UnknownTopicOrPartition | GroupIdNotFound) => Ok(Standing::Missing),
            answer => Ok(self.explained(answer)?.map_or(Standing::Visible, Standing::Allows)),
        }
    }

    fn explained<T>(&self, answer: Answer<T>) -> Result<T, String> {
        answer.map_err(|error| {
            self.admin.pause(FOR_ERRORS);
            self.symptoms.explain(error.to_string())
        })
    }
}
