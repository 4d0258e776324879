//! One queue with long polls and visibility timeouts. A message's id is also its receipt handle.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use hyper::Response;
use hyper::http::request::Parts;
use parking_lot::Mutex;
use serde_json::{Value, json};
use sluicebox_harness::server::Server;

use super::{Reply, header, serve};

const VISIBILITY: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

struct Message {
    body: Value,
    visible_from: Instant,
}

#[derive(Default)]
struct Queue {
    messages: BTreeMap<String, Message>,
    sent: u64,
}

pub fn start() -> Server {
    let queue = Arc::new(Mutex::new(Queue::default()));
    serve(move |head, body| answer(queue.clone(), head, body))
}

async fn answer(queue: Arc<Mutex<Queue>>, head: Parts, body: Bytes) -> Reply {
    let request: Value = serde_json::from_slice(&body).unwrap_or_default();
    let host = header(&head, "host").unwrap_or_default();
    let target = header(&head, "x-amz-target").unwrap_or_default();
    let reply = match target.trim_start_matches("AmazonSQS.") {
        "CreateQueue" => json!({"QueueUrl": format!("http://{host}/000000000000/drops")}),
        "GetQueueAttributes" => queue.lock().attributes(),
        "ReceiveMessage" => long_poll(&queue, &request).await,
        "SendMessageBatch" => queue.lock().batch(&request, Queue::send),
        "DeleteMessageBatch" => queue.lock().batch(&request, Queue::delete),
        "ChangeMessageVisibilityBatch" => queue.lock().batch(&request, Queue::change_visibility),
        _ => return respond(400, &json!({"__type": "com.amazonaws.sqs#UnsupportedOperation"})),
    };
    respond(200, &reply)
}

fn respond(status: u16, body: &Value) -> Reply {
    let reply = Response::builder().status(status).header("content-type", "application/x-amz-json-1.0");
    reply.body(body.to_string().into())
}

async fn long_poll(queue: &Mutex<Queue>, request: &Value) -> Value {
    let deadline = Instant::now() + seconds(&request["WaitTimeSeconds"]).unwrap_or_default();
    loop {
        let messages = queue.lock().receive(request);
        if !messages.is_empty() || Instant::now() >= deadline {
            return json!({"Messages": messages});
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

fn seconds(value: &Value) -> Option<Duration> {
    value.as_u64().map(Duration::from_secs)
}

fn receipt_handle(entry: &Value) -> &str {
    entry["ReceiptHandle"].as_str().unwrap_or_default()
}

impl Queue {
    fn visible(&mut self) -> impl Iterator<Item = (&String, &mut Message)> {
        let now = Instant::now();
        self.messages.iter_mut().filter(move |(_, message)| message.visible_from <= now)
    }

    fn attributes(&mut self) -> Value {
        let visible = self.visible().count();
        json!({"Attributes": {
            "VisibilityTimeout": VISIBILITY.as_secs().to_string(),
            "ApproximateNumberOfMessages": visible.to_string(),
            "ApproximateNumberOfMessagesNotVisible": (self.messages.len() - visible).to_string(),
        }})
    }

    fn receive(&mut self, request: &Value) -> Vec<Value> {
        let limit = request["MaxNumberOfMessages"].as_u64().unwrap_or(1) as usize;
        let until = Instant::now() + seconds(&request["VisibilityTimeout"]).unwrap_or(VISIBILITY);
        let lease = |(id, message): (&String, &mut Message)| {
            message.visible_from = until;
            json!({"MessageId": id, "ReceiptHandle": id, "Body": message.body})
        };
        self.visible().take(limit).map(lease).collect()
    }

    fn batch(&mut self, request: &Value, apply: fn(&mut Self, &Value)) -> Value {
        let mut successful = Vec::new();
        for entry in request["Entries"].as_array().into_iter().flatten() {
            apply(self, entry);
            successful.push(json!({"Id": entry["Id"]}));
        }
        json!({"Successful": successful, "Failed": []})
    }

    fn send(&mut self, entry: &Value) {
        self.sent += 1;
        let message = Message { body: entry["MessageBody"].clone(), visible_from: Instant::now() };
        self.messages.insert(format!("{:012}", self.sent), message);
    }

    fn delete(&mut self, entry: &Value) {
        self.messages.remove(receipt_handle(entry));
    }

    fn change_visibility(&mut self, entry: &Value) {
        if let Some(message) = self.messages.get_mut(receipt_handle(entry)) {
            message.visible_from = Instant::now() + seconds(&entry["VisibilityTimeout"]).unwrap_or_default();
        }
    }
}
