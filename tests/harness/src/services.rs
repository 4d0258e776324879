//! Where the services are, and clients for them.

use std::process::Command;
use std::sync::LazyLock;

use aws_config::sts::AssumeRoleProvider;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_sdk_s3::config::{
    Credentials, ProvideCredentials, Region, RequestChecksumCalculation, SharedCredentialsProvider,
};
use xtask::services::{ACCESS_KEY, AWS_ENVIRONMENT, REGION, SECRET_KEY};

use crate::{Bucket, Kafka, Queue};

/// The URLs at which a process finds AWS. Replace one to put a proxy in between.
#[derive(Clone, Debug)]
pub struct AwsEndpoints {
    /// The URL of S3.
    pub s3: String,
    /// The URL of SQS.
    pub sqs: String,
    /// The URL of STS.
    pub sts: String,
    /// The URL of Kinesis.
    pub kinesis: String,
}

impl AwsEndpoints {
    /// Points a command at these endpoints, and away from the user's own AWS settings.
    pub fn apply_to<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().starts_with("AWS_") {
                command.env_remove(name);
            }
        }
        command.envs(AWS_ENVIRONMENT).envs([
            ("AWS_ENDPOINT_URL_S3", self.s3.as_str()),
            ("AWS_ENDPOINT_URL_SQS", self.sqs.as_str()),
            ("AWS_ENDPOINT_URL_STS", self.sts.as_str()),
            ("AWS_ENDPOINT_URL_KINESIS", self.kinesis.as_str()),
            ("AWS_CONFIG_FILE", "/dev/null"),
            ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
            ("NO_PROXY", "127.0.0.1"),
        ])
    }
}

/// Clients for Kafka, S3 and SQS.
pub struct Services {
    /// Where S3, SQS and STS are.
    pub aws: AwsEndpoints,
    /// The broker.
    pub kafka: Kafka,
    /// A client for S3; run its calls with [`block_on`](crate::block_on).
    pub s3: aws_sdk_s3::Client,
    /// A client for SQS.
    pub sqs: aws_sdk_sqs::Client,
}

impl Services {
    /// The services that `cargo xtask services up` printed the environment for.
    pub fn from_env() -> &'static Self {
        static SHARED: LazyLock<Services> = LazyLock::new(|| {
            let aws = AwsEndpoints {
                s3: variable("AWS_ENDPOINT_URL_S3"),
                sqs: variable("AWS_ENDPOINT_URL_SQS"),
                sts: variable("AWS_ENDPOINT_URL_STS"),
                kinesis: variable("AWS_ENDPOINT_URL_KINESIS"),
            };
            Services::new(aws, &variable("KAFKA_BROKERS"))
        });
        &SHARED
    }

    /// The services at these addresses.
    pub fn new(aws: AwsEndpoints, brokers: &str) -> Self {
        let credentials = Credentials::new(ACCESS_KEY, SECRET_KEY, None, None, "harness");
        let s3 = aws_sdk_s3::Config::builder()
            .behavior_version_latest()
            .region(Region::new(REGION))
            .credentials_provider(credentials.clone())
            .endpoint_url(&aws.s3)
            .force_path_style(true)
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired);
        let sqs = aws_sdk_sqs::Config::builder()
            .behavior_version_latest()
            .region(Region::new(REGION))
            .credentials_provider(credentials)
            .endpoint_url(&aws.sqs);
        Self {
            aws,
            kafka: Kafka::new(brokers),
            s3: aws_sdk_s3::Client::from_conf(s3.build()),
            sqs: aws_sdk_sqs::Client::from_conf(sqs.build()),
        }
    }

    /// The environment variables of credentials that S3 allows only what the IAM `policy` does.
    pub fn credentials_within(&self, policy: &str) -> [(&'static str, String); 3] {
        let own =
            SharedCredentialsProvider::new(Credentials::new(ACCESS_KEY, SECRET_KEY, None, None, "harness"));
        let sts = SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .time_source(aws_smithy_async::time::SystemTimeSource::new())
            .sleep_impl(aws_smithy_async::rt::sleep::TokioSleep::new())
            .region(Region::new(REGION))
            .credentials_provider(own)
            .endpoint_url(&self.aws.sts)
            .build();
        let role =
            AssumeRoleProvider::builder("arn:aws:iam::123456789012:role/test").policy(policy).configure(&sts);
        let credentials = crate::block_on(async { role.build().await.provide_credentials().await });
        let credentials = credentials.expect("assume a role");
        [
            ("AWS_ACCESS_KEY_ID", credentials.access_key_id()),
            ("AWS_SECRET_ACCESS_KEY", credentials.secret_access_key()),
            ("AWS_SESSION_TOKEN", credentials.session_token().unwrap_or_default()),
        ]
        .map(|(name, value)| (name, value.to_owned()))
    }

    /// A new, empty bucket.
    pub fn bucket(&self) -> Bucket {
        Bucket::create(&self.s3, &crate::unique_name("bucket"))
    }

    /// A new, empty queue with this visibility timeout.
    pub fn queue(&self, visibility_seconds: u32) -> Queue {
        Queue::create(&self.sqs, &crate::unique_name("queue"), visibility_seconds)
    }
}

pub(crate) fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| {
        panic!("{name} is not set: use `cargo xtask test`, or `eval \"$(cargo xtask services up)\"`")
    })
}
