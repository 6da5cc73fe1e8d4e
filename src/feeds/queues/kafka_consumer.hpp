#pragma once

#include <librdkafka/rdkafka.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "feeds/source/settings.hpp"

namespace snowshed::feeds {

/// A topic and a number.
using Partition = std::pair<std::string, std::int32_t>;
using Offsets = std::map<Partition, std::int64_t>;

/// librdkafka's simple consumer, which joins no group and commits nothing. It follows leaders and reconnects by itself.
class KafkaConsumer {
public:
    template <class T>
    using Owned = std::unique_ptr<T, void (*)(T*)>;

    KafkaConsumer() = default;
    KafkaConsumer(const KafkaConsumer&) = delete;
    KafkaConsumer& operator=(const KafkaConsumer&) = delete;
    ~KafkaConsumer();

    [[nodiscard]] Expected<void> open(const KafkaTopics& kafka);
    /// Of every partition that there is now. Each ends before its oldest open transaction, as reading does.
    [[nodiscard]] Expected<Offsets> ends();
    /// Does nothing for a partition that is being read.
    [[nodiscard]] Expected<void> start(const Partition& partition, std::int64_t offset);
    /// Null if none has come.
    [[nodiscard]] Owned<rd_kafka_message_t> next();
    [[nodiscard]] tl::unexpected<Error> failure(std::string_view subject, rd_kafka_resp_err_t code);

private:
    std::string last_complaint_;
    // The client is destroyed last, since that waits until nothing else refers to it.
    Owned<rd_kafka_t> client_{nullptr, rd_kafka_destroy};
    std::map<std::string, Owned<rd_kafka_topic_t>> topics_;
    Owned<rd_kafka_queue_t> queue_{nullptr, rd_kafka_queue_destroy};
    std::vector<Partition> started_;
};

}  // namespace snowshed::feeds
