#include "proxy/replies/replies.hpp"

#include <algorithm>
#include <bit>

#include "proxy/replies/bulk_writer.hpp"

namespace snowshed::proxy {
namespace {

// High, because the fill that a parked read waits for may lie behind many more reads.
constexpr std::size_t most_slots = 100'000;
constexpr int widest_window = 2048;
constexpr std::size_t most_poured = std::size_t{1} << 20U;

}  // namespace

std::string& Replies::out_behind() {
    if (!are_wanted()) {
        discarded_.clear();
        return discarded_;
    }
    if (!slots_.back().is_ready || slots_.back().rare) add_slot().is_ready = true;
    return slots_.back().reply;
}

Replies::Slot& Replies::add_slot() {
    if (!slots_.empty()) held_bytes_ += slots_.back().reply.size();
    return slots_.emplace_back();
}

Replies::Serial Replies::reserve(Effects effects) {
    auto& slot = add_slot();
    slot.effects = effects;
    slot.is_silent = mode_ != Mode::on;
    count(effects, 1);
    return first_ + slots_.size() - 1;
}

void Replies::count(Effects effects, int change) {
    for (unsigned left = effects; left != 0; left &= left - 1) {
        const auto bit = static_cast<unsigned>(std::countr_zero(left));
        const bool any = (counts_[bit] += change) > 0;
        under_way_ = static_cast<Effects>(any ? under_way_ | 1U << bit : under_way_ & ~(1U << bit));
    }
}

void Replies::charge(Slot& slot, std::size_t bytes) {
    slot.extra_bytes += bytes;
    held_bytes_ += bytes;
}

void Replies::count_request(std::size_t bytes) {
    if (!slots_.back().is_ready) charge(slots_.back(), bytes);
}

int Replies::in_redis() const {
    return counts_[std::countr_zero(effect::on_shared)] + counts_[std::countr_zero(effect::on_pinned)];
}

// Whatever has been asked of Redis has to be taken, since a shared connection cannot wait for one client. Each burst
// therefore starts small, and widens only while its replies are small.
void Replies::adjust_window(std::size_t reply_size) {
    const bool is_small = reply_size <= most_room / widest_window;
    const int fitting = is_small ? widest_window : std::max(static_cast<int>(most_room / reply_size), 1);
    window_ = std::min(window_ + 8, fitting);
}

void Replies::complete(Serial serial, std::string_view reply) {
    auto& slot = serial == first_ ? slots_.front() : slots_[serial - first_];
    count(slot.effects, -1);
    if ((slot.effects & (effect::on_shared | effect::on_pinned)) != 0) adjust_window(reply.size());
    slot.is_ready = true;
    if (slot.is_silent || is_abandoned_) reply = {};
    if (serial == first_) {
        stream_.append(reply);
        flush();
    } else {
        slot.reply = reply;
        if (&slot != &slots_.back()) held_bytes_ += reply.size();
    }
    on_progress_();
}

void Replies::complete(Serial serial, std::string_view head, std::vector<Bytes> values, resp::Protocol protocol) {
    if (auto& slot = slots_[serial - first_]; !slot.is_silent && !is_abandoned_) {
        // Each holder of a value counts its part of it. One more holder is the answer that has just brought it.
        for (const auto& value : values) {
            const auto holders = static_cast<std::size_t>(std::max(value.use_count() - 1, 1L));
            charge(slot, sizeof(value) + (value ? value->size() / holders : 0));
        }
        auto& rare = rare_of(serial);
        rare.values = std::move(values);
        rare.protocol = protocol;
    }
    complete(serial, head);
}

void Replies::complete(Serial serial, const Bytes& value) {
    if (serial != first_ || stream_.unsent() > most_poured) return complete(serial, "", {value}, resp::Protocol::resp2);
    if (!slots_.front().is_silent && !is_abandoned_) BulkWriter(stream_, 1).write(*value);
    complete(serial, "");
}

bool Replies::pour(Rare& rare) {
    for (; rare.values_sent < rare.values.size() && !is_abandoned_; ++rare.values_sent) {
        if (stream_.unsent() > most_poured) return false;
        const auto value = std::move(rare.values[rare.values_sent]);
        value ? BulkWriter(stream_, 1).write(*value) : void(stream_.output() += resp::nil(rare.protocol));
    }
    stream_.output().append(rare.trailer);
    return true;
}

void Replies::flush() {
    if (slots_.empty() || !slots_.front().is_ready) return;
    first_is_parked_ = false;
    for (; !slots_.empty() && slots_.front().is_ready; slots_.pop_front(), ++first_) {
        auto& slot = slots_.front();
        if (!is_pouring_ && !slot.reply.empty()) stream_.append(slot.reply);
        is_pouring_ = slot.rare && !pour(*slot.rare);
        if (is_pouring_) return;
        held_bytes_ -= slot.extra_bytes + (slots_.size() > 1 ? slot.reply.size() : 0);
    }
    if (slots_.empty() || !slots_.front().rare) return;
    if (const auto task = std::exchange(slots_.front().rare->on_first, {})) task();
}

void Replies::abandon() {
    is_abandoned_ = true;
    for (auto& slot : slots_) {
        if (&slot != &slots_.back()) held_bytes_ -= slot.reply.size();
        std::string().swap(slot.reply);
        if (slot.rare) slot.rare->values.clear();
    }
    flush();
}

Replies::Rare& Replies::rare_of(Serial serial) {
    auto& rare = slots_[serial - first_].rare;
    if (!rare) rare = std::make_unique<Rare>();
    return *rare;
}

void Replies::send_after(Serial serial, std::string_view frame) {
    if (is_abandoned_) return;
    if (serial < first_ && !is_pouring_) return void(stream_.output().append(frame));
    serial = std::max(serial, first_);
    rare_of(serial).trailer.append(frame);
    charge(slots_[serial - first_], frame.size());
}

void Replies::when_first(Serial serial, Task task) {
    if (serial == first_) return task();
    rare_of(serial).on_first = std::move(task);
}

void Replies::park(Serial serial) {
    if (serial != first_) return;
    first_is_parked_ = true;
    on_progress_();
}

std::size_t Replies::room() const {
    return allowance_.is_tight() ? least_room : std::clamp(allowance_.most_bytes() / 8, least_room, most_room);
}

bool Replies::is_past_limits() const {
    const auto bytes = stream_.unsent() + weight();
    return (bytes > least_room && bytes > room()) || slots_.size() >= most_slots || in_redis() >= window_;
}

}  // namespace snowshed::proxy
