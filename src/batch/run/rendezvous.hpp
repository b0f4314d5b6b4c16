#pragma once

#include "batch/words.hpp"
#include "core/arithmetic.hpp"

// How the processes of `launch: torch` and `launch: per_node` find each other.
namespace gpubatch::batch {

/// A TCP port that is free on this host, and that no other job there will be given until the
/// program that this process becomes has ended.
size_t claim_port();

struct Rendezvous {
  /// If not, each node has one process.
  bool is_torch = false;
  size_t nodes = 1;
  size_t ranks_per_node = 1;
  /// Whether all nodes are this host, so that each must be given its share of the visible GPUs.
  bool splits_gpus = false;
};

/// Sets this process's variables, and gives `command` with their values put in.
Words join_rendezvous(const Rendezvous& rendezvous, Words command);

}  // namespace gpubatch::batch
