#pragma once

#include <vector>

#include "net/stream.hpp"
#include "resp/writer.hpp"

namespace snowshed::proxy {

/// Writes values to a client, and sends large ones from where they lie. So a value must last, and nothing else may
/// be sent on the stream, until `send` or the destructor.
class BulkWriter {
public:
    /// `values` is how many are likely to follow each other, and so to share a system call.
    BulkWriter(net::Stream& stream, std::size_t values)
        : stream_(stream), least_in_place_(std::max(net::Stream::worth_a_call / values, least_worth_sparing)) {}
    BulkWriter(const BulkWriter&) = delete;
    BulkWriter& operator=(const BulkWriter&) = delete;
    ~BulkWriter() { send(); }

    void write(std::string_view value) {
        auto& out = stream_.output();
        if (value.size() < least_in_place_) return resp::write_bulk(out, value);
        resp::write_header(out, '$', value.size());
        inserts_.push_back({out.size(), value});
        out += "\r\n";
    }

    void send() {
        if (!inserts_.empty()) stream_.insert(std::exchange(inserts_, {}));
    }

private:
    /// Copying less costs no more than the kernel's handling of one more piece.
    static constexpr std::size_t least_worth_sparing = 2048;

    net::Stream& stream_;
    std::size_t least_in_place_;
    std::vector<net::Stream::Insert> inserts_;
};

}  // namespace snowshed::proxy
