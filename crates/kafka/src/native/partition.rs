//! Queues records by a topic's handle. rdkafka goes by its name, which costs each record an
//! allocation, the client's lock, and a search through every topic.

use std::ffi::{CString, c_void};
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

use rdkafka::bindings::{self as c, rd_kafka_vtype_t as Key};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::{BaseProducer, Producer, ProducerContext};
use skidway_core::{Millis, Writer};

/// One partition, and the header that its records get.
pub(crate) struct Partition<C: ProducerContext<DeliveryOpaque = usize> + 'static> {
    topic: NonNull<c::rd_kafka_topic_t>,
    number: i32,
    header: String,
    /// Keeps the client alive for as long as the handle.
    producer: Arc<BaseProducer<C>>,
}

// SAFETY: librdkafka's handles may be used and destroyed on any thread.
unsafe impl<C: ProducerContext<DeliveryOpaque = usize>> Send for Partition<C> {}

impl<C: ProducerContext<DeliveryOpaque = usize>> Partition<C> {
    pub fn open(
        producer: &Arc<BaseProducer<C>>,
        topic: &str,
        number: u32,
        header: String,
    ) -> Result<Self, Code> {
        let name = CString::new(topic).map_err(|_| Code::InvalidTopic)?;
        // SAFETY: the client is alive, and librdkafka copies the name.
        let topic = unsafe {
            c::rd_kafka_topic_new(producer.client().native_ptr(), name.as_ptr(), null_mut())
        };
        let topic = NonNull::new(topic).ok_or(Code::InvalidTopic)?;
        Ok(Self { topic, number: number.cast_signed(), header, producer: Arc::clone(producer) })
    }

    /// `opaque` comes back with the delivery.
    #[inline]
    pub fn produce(
        &self,
        (key, value): (&[u8], Option<&[u8]>),
        time: Millis,
        opaque: usize,
    ) -> Result<(), Code> {
        let (name, header) = (Writer::HEADER, &self.header);
        // SAFETY: each argument has the type that its key asks for, and librdkafka copies all the
        // bytes. It owns the headers once it has taken the record, and not before.
        unsafe {
            let headers = c::rd_kafka_headers_new(1);
            let (text, length) = (header.as_ptr().cast(), header.len().cast_signed());
            c::rd_kafka_header_add(
                headers,
                name.as_ptr().cast(),
                name.len().cast_signed(),
                text,
                length,
            );
            let code = c::rd_kafka_producev(
                self.producer.client().native_ptr(),
                Key::RD_KAFKA_VTYPE_RKT,
                self.topic.as_ptr(),
                Key::RD_KAFKA_VTYPE_PARTITION,
                self.number,
                Key::RD_KAFKA_VTYPE_MSGFLAGS,
                c::RD_KAFKA_MSG_F_COPY,
                Key::RD_KAFKA_VTYPE_KEY,
                key.as_ptr(),
                key.len(),
                Key::RD_KAFKA_VTYPE_VALUE,
                value.map_or(std::ptr::null(), <[u8]>::as_ptr),
                value.map_or(0, <[u8]>::len),
                Key::RD_KAFKA_VTYPE_OPAQUE,
                opaque as *mut c_void,
                Key::RD_KAFKA_VTYPE_TIMESTAMP,
                time.cast_signed(),
                Key::RD_KAFKA_VTYPE_HEADERS,
                headers,
                Key::RD_KAFKA_VTYPE_END,
            );
            if code == c::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR {
                return Ok(());
            }
            c::rd_kafka_headers_destroy(headers);
            Err(code.into())
        }
    }
}

impl<C: ProducerContext<DeliveryOpaque = usize>> Drop for Partition<C> {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use, and its client is dropped only afterwards.
        unsafe { c::rd_kafka_topic_destroy(self.topic.as_ptr()) }
    }
}
