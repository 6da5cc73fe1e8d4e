#include "shield/node.hpp"

#include "base/random.hpp"
#include "journal/open.hpp"
#include "redis/store.hpp"

namespace snowshed {

Node::Node(net::Loop& loop, const Options& options)
    : loop_(loop), engine_(loop, {.memory = options.memory, .nodes = options.nodes, .seed = Random::fresh_seed()}) {}

Node::~Node() {
    engine_.close("Snowshed is stopping");
}

Expected<std::unique_ptr<Node>> Node::open(net::Loop& loop, const Options& options) {
    std::unique_ptr<Node> node(new Node(loop, options));
    if (!options.redis) return node;

    auto journal = journal::open(loop, options.state_dir);
    if (!journal) return fail(journal.error());
    node->journal_ = std::move(*journal);
    auto opening = node->journal_->take_opening();
    const auto [name, is_new] =
        opening.notes.try_emplace(Journal::node_note, fmt::format("{:016x}", Random::fresh_seed()));
    if (is_new) node->journal_->note(name->first, name->second);

    auto deployment = redis::Deployment::open(loop, *options.redis, name->second, node->engine_);
    if (!deployment) return fail(deployment.error());
    node->deployment_ = std::move(*deployment);
    node->store_ = std::make_unique<redis::RedisStore>(loop, *node->deployment_);
    node->engine_.attach(*node->store_, *node->journal_, opening);
    node->notes_ = std::move(opening.notes);
    return node;
}

OriginId Node::add_origin(std::string name, const OriginOptions& options) {
    return engine_.add_origin(std::move(name), options);
}

const Rule& Node::add_rule(RuleSettings settings) {
    const auto& added = engine_.add_rule(std::move(settings));
    track();
    return added;
}

Expected<void> Node::replace_rules(std::vector<std::variant<HeldRule, RuleSettings>> rules) {
    return engine_.replace_rules(std::move(rules)).map([this] { track(); });
}

void Node::track() {
    if (!deployment_) return;
    std::vector<std::string> prefixes;
    for (const auto& rule : engine_.rules().all()) {
        if (!rule->observe) prefixes.push_back(rule->pattern.prefix());
    }
    deployment_->track(std::move(prefixes));
}

void Node::note(const std::string& name, std::string value) {
    if (journal_) journal_->note(name, std::move(value));
}

std::string Node::noted(const std::string& name) const {
    const auto found = notes_.find(name);
    return found == notes_.end() ? "" : found->second;
}

void Node::when_tried(Task done) {
    deployment_ ? deployment_->when_tried(std::move(done)) : loop_.post(std::move(done));
}

}  // namespace snowshed
