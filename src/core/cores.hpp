#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/arithmetic.hpp"

namespace gpubatch {

/// Logical CPUs by the kernel's numbers, in rising order.
using Cores = std::vector<size_t>;

/// The cores that a process may run on; 0 stands for this process.
Cores allowed_cores(int process = 0);
/// Binds the calling thread, and so the threads it starts.
void bind_to(const Cores& cores);
/// The cores on the same memory node as a PCI device; none if that is unknown.
Cores cores_near(const std::string& pci_address);
/// Share `index` of `shares`, keeping sockets and hyperthreads together. Never empty.
Cores share_of(const Cores& cores, size_t shares, size_t index);

/// "0-3,8", as Linux writes it.
std::string format_cores(const Cores& cores);
Cores parse_cores(const std::string& text);

}  // namespace gpubatch
