//! The calls of librdkafka that rdkafka does not wrap.
#![allow(unsafe_code)]

mod partition;

use std::ffi::{CStr, CString, c_char};
use std::ptr::null_mut;
use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::bindings::{self as c, rd_kafka_AclOperation_t as Operation, rd_kafka_admin_op_t};
use rdkafka::client::Client;
use skidway_identity::Bearer;

pub(crate) use self::partition::Partition;

/// What ACLs let this client do with a topic or a group.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Rights {
    pub read: bool,
    pub write: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Resource {
    Topic,
    Group,
}

/// rdkafka's admin client never asks for a token. False if this one is malformed or has expired.
pub(crate) fn set_token(client: &Client<impl ClientContext>, bearer: &Bearer) -> bool {
    let (Ok(token), Ok(principal)) =
        (CString::new(&*bearer.token), CString::new(&*bearer.principal))
    else {
        return false;
    };
    let mut error: [c_char; 256] = [0; _];
    // SAFETY: the client is alive, and librdkafka copies the strings.
    let code = unsafe {
        c::rd_kafka_oauthbearer_set_token(
            client.native_ptr(),
            token.as_ptr(),
            bearer.expires_at.cast_signed(),
            principal.as_ptr(),
            null_mut(),
            0,
            error.as_mut_ptr(),
            error.len(),
        )
    };
    code == c::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR
}

/// None if the broker does not say, as for a topic that is missing.
pub(crate) fn rights(
    client: &Client<impl ClientContext>,
    resource: Resource,
    name: &str,
    timeout: Duration,
) -> Option<Rights> {
    let (name, client) = (CString::new(name).ok()?, client.native_ptr());
    let kind = match resource {
        Resource::Topic => rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS,
        Resource::Group => rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBECONSUMERGROUPS,
    };
    // SAFETY: the client and the name outlive this block, a request copies its arguments, and each
    // object made here is destroyed once, after its last use.
    unsafe {
        let (options, queue) =
            (c::rd_kafka_AdminOptions_new(client, kind), c::rd_kafka_queue_new(client));
        // It fails only for a kind of request that has no such option.
        c::rd_kafka_AdminOptions_set_include_authorized_operations(options, 1);
        request(client, resource, &name, options, queue);
        let event =
            c::rd_kafka_queue_poll(queue, timeout.as_millis().try_into().unwrap_or(i32::MAX));
        let rights = read_reply(event, resource);
        c::rd_kafka_event_destroy(event);
        c::rd_kafka_queue_destroy(queue);
        c::rd_kafka_AdminOptions_destroy(options);
        rights
    }
}

/// # Safety
/// The pointers must be alive.
unsafe fn request(
    client: *mut c::rd_kafka_t,
    resource: Resource,
    name: &CStr,
    options: *const c::rd_kafka_AdminOptions_t,
    queue: *mut c::rd_kafka_queue_t,
) {
    let mut names = [name.as_ptr()];
    // SAFETY: as the caller promises, and the list has the one name that it is said to.
    unsafe {
        match resource {
            Resource::Topic => {
                let topics = c::rd_kafka_TopicCollection_of_topic_names(names.as_mut_ptr(), 1);
                c::rd_kafka_DescribeTopics(client, topics, options, queue);
                c::rd_kafka_TopicCollection_destroy(topics);
            }
            Resource::Group => {
                c::rd_kafka_DescribeConsumerGroups(client, names.as_mut_ptr(), 1, options, queue);
            }
        }
    }
}

/// # Safety
/// `event` must be null or alive.
unsafe fn read_reply(event: *mut c::rd_kafka_event_t, resource: Resource) -> Option<Rights> {
    /// # Safety
    /// `start` must be null, or have `count` items.
    unsafe fn items<'a, T>(start: *const T, count: usize) -> Option<&'a [T]> {
        // SAFETY: as the caller promises.
        (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start, count) })
    }

    let mut count = 0;
    // SAFETY: each pointer is the event's own, and is tested before it is followed.
    let operations = unsafe {
        if c::rd_kafka_event_error(event.as_mut()?)
            != c::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR
        {
            return None;
        }
        let start = match resource {
            Resource::Topic => {
                let result = c::rd_kafka_event_DescribeTopics_result(event).as_ref()?;
                let topics = c::rd_kafka_DescribeTopics_result_topics(result, &mut count);
                let topic = *items(topics, count)?.first()?;
                c::rd_kafka_TopicDescription_authorized_operations(topic, &mut count)
            }
            Resource::Group => {
                let result = c::rd_kafka_event_DescribeConsumerGroups_result(event).as_ref()?;
                let groups = c::rd_kafka_DescribeConsumerGroups_result_groups(result, &mut count);
                let group = *items(groups, count)?.first()?;
                c::rd_kafka_ConsumerGroupDescription_authorized_operations(group, &mut count)
            }
        };
        // As numbers, since a newer broker may know more operations than the enum has.
        items(start.cast::<u32>(), count).filter(|all| !all.is_empty())?
    };
    let has = |operation: Operation| operations.contains(&(operation as u32));
    Some(Rights {
        read: has(Operation::RD_KAFKA_ACL_OPERATION_READ),
        write: has(Operation::RD_KAFKA_ACL_OPERATION_WRITE),
    })
}
