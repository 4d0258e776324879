"""Creates the sandbox's buckets and queue, and drops a first object."""

import os

import boto3
from botocore.config import Config


def main() -> None:
    # The retries wait for the emulator to start.
    config = Config(region_name=os.environ["AWS_REGION"], retries={"mode": "standard", "max_attempts": 10})
    s3, sqs = boto3.client("s3", config=config), boto3.client("sqs", config=config)
    queue = sqs.create_queue(QueueName="drops")["QueueUrl"]
    arn = sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    for bucket in ("drops", "lake"):
        s3.create_bucket(Bucket=bucket)
    notification = {"QueueConfigurations": [{"QueueArn": arn, "Events": ["s3:ObjectCreated:*"]}]}
    s3.put_bucket_notification_configuration(Bucket="drops", NotificationConfiguration=notification)
    s3.put_object(Bucket="drops", Key="first.csv", Body=b"id,greeting\n1,hello\n2,again\n")


main()
