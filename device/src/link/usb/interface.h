#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

// What host and gadget agree on. It is CALRT's own, and no vendor or product id is part of it.
namespace calrt {

inline constexpr std::uint8_t kUsbClass = 0xFF;  ///< Vendor-specific.
inline constexpr std::uint8_t kUsbSubclass = 'C';
inline constexpr std::uint8_t kUsbProtocol = 'L';
inline constexpr std::string_view kUsbInterfaceName = "CALRT link";

/// USB has no connections, so a control request ends the last session and begins the next. Its
/// answer is one byte: 1 if the new one has begun, 0 if the host should ask again.
inline constexpr std::uint8_t kUsbBeginRequestType = 0xC1;  ///< In, vendor, to an interface.
inline constexpr std::uint8_t kUsbBeginRequest = 1;

enum class UsbSpeed : std::uint8_t { Full, High, Super };

/// The descriptors of the interface and of its bulk OUT and bulk IN endpoints.
std::vector<std::uint8_t> usb_interface_descriptors(UsbSpeed speed);

/// The two blocks that FunctionFS expects on ep0, in this order.
std::vector<std::uint8_t> functionfs_descriptors();
std::vector<std::uint8_t> functionfs_strings();

}  // namespace calrt
