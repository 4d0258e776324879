//! The fields of each log, as AWS documents them.

use crate::LogFormat;

pub(super) struct Table {
    /// What a message calls the log.
    pub(super) name: &'static str,
    pub(super) separator: u8,
    /// The fields of a line when no header has named them.
    pub(super) fields: &'static str,
    /// How many of those even the oldest lines have. Without it, a line has all of them and no others.
    pub(super) oldest: Option<usize>,
    pub(super) numbers: &'static str,
    /// The quoted fields that a client fills, quotes and all, and how many unquoted ones follow each.
    pub(super) free_text: &'static [(&'static str, usize)],
    pub(super) header: Header,
}

pub(super) enum Header {
    None,
    /// A line of field names. These are the text fields that may be there beside the default ones.
    Names(&'static str),
    /// A line of names after `#Fields:`, among other lines that start with `#`.
    Directive,
}

impl LogFormat {
    pub(super) fn table(self) -> &'static Table {
        match self {
            Self::Alb => &ALB,
            Self::VpcFlow => &VPC_FLOW,
            Self::CloudFront => &CLOUDFRONT,
            Self::S3Access => &S3_ACCESS,
        }
    }
}

const ALB: Table = Table {
    name: "a load balancer log",
    separator: b' ',
    fields: "type time elb client_port target_port request_processing_time target_processing_time \
        response_processing_time elb_status_code target_status_code received_bytes sent_bytes request \
        user_agent ssl_cipher ssl_protocol target_group_arn trace_id domain_name chosen_cert_arn \
        matched_rule_priority request_creation_time actions_executed redirect_url error_reason \
        target_port_list target_status_code_list classification classification_reason conn_trace_id \
        transformed_host transformed_uri request_transform_status ip_address",
    oldest: Some(17),
    numbers: "request_processing_time target_processing_time response_processing_time elb_status_code \
        target_status_code received_bytes sent_bytes matched_rule_priority",
    free_text: &[("user_agent", 3)],
    header: Header::None,
};

const VPC_FLOW: Table = Table {
    name: "a flow log",
    separator: b' ',
    fields: "version account_id interface_id srcaddr dstaddr srcport dstport protocol packets bytes start \
        end action log_status",
    oldest: None,
    numbers: "version srcport dstport protocol packets bytes start end tcp_flags traffic_path \
        encryption_status packets_lost_no_route packets_lost_blackhole packets_lost_mtu_exceeded \
        packets_lost_ttl_expired",
    free_text: &[],
    header: Header::Names(
        "vpc_id subnet_id instance_id type pkt_srcaddr pkt_dstaddr region az_id sublocation_type \
        sublocation_id pkt_src_aws_service pkt_dst_aws_service flow_direction reject_reason resource_id \
        resource_type tgw_id tgw_attachment_id ecs_cluster_name ecs_service_name ecs_task_id",
    ),
};

const CLOUDFRONT: Table = Table {
    name: "a CloudFront log",
    separator: b'\t',
    fields: "date time x_edge_location sc_bytes c_ip cs_method cs_host cs_uri_stem sc_status cs_referer \
        cs_user_agent cs_uri_query cs_cookie x_edge_result_type x_edge_request_id x_host_header cs_protocol \
        cs_bytes time_taken x_forwarded_for ssl_protocol ssl_cipher x_edge_response_result_type \
        cs_protocol_version fle_status fle_encrypted_fields c_port time_to_first_byte \
        x_edge_detailed_result_type sc_content_type sc_content_len sc_range_start sc_range_end",
    oldest: Some(12),
    numbers: "sc_bytes sc_status cs_bytes time_taken fle_encrypted_fields c_port time_to_first_byte \
        sc_content_len sc_range_start sc_range_end timestamp timestamp_ms origin_fbl origin_lbl asn",
    free_text: &[],
    header: Header::Directive,
};

const S3_ACCESS: Table = Table {
    name: "an S3 access log",
    separator: b' ',
    fields: "bucket_owner bucket time remote_ip requester request_id operation key request_uri http_status \
        error_code bytes_sent object_size total_time turn_around_time referer user_agent version_id host_id \
        signature_version cipher_suite authentication_type host_header tls_version access_point_arn \
        acl_required source_region",
    oldest: Some(18),
    numbers: "http_status bytes_sent object_size total_time turn_around_time",
    free_text: &[("request_uri", 6), ("user_agent", 9)],
    header: Header::None,
};

/// Whether `name` is among the words of `list`.
pub(super) fn lists(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}
