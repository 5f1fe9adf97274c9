#include "calrt/device/registry.h"

#include "calrt/device/cards.h"
#include "calrt/device/fake.h"
#include "harness/check.h"
#include "harness/scratch.h"
#include "reference_format/target.h"

namespace calrt::test {
namespace {

Backend backend_named(const std::string& name, bool attached, Availability availability) {
  return {.name = name,
          .attached = attached,
          .probe = [availability] { return availability; },
          .open = [](const DeviceUri&) { return std::make_shared<FakeDevice>(); }};
}

}  // namespace

TEST_CASE("a URI has a name and options, with any spacing") {
  const DeviceUri uri = DeviceUri::parse(" plugin : path = /a,,b/c=d:é.so ,\tn=0x10, x=2.5,\r\n");
  CHECK(uri.name == "plugin");
  CHECK(uri.required_text("path") == "/a,b/c=d:é.so");
  CHECK(uri.integer("n", 0, 16) == 16U);
  CHECK(uri.number("x", 0, 3) == 2.5);
  CHECK(!uri.text("absent"));
  CHECK(DeviceUri::parse("fake:").options.empty());
  CHECK_ERROR(uri.integer("n", 0, 15), Usage, "option n", "from 0 to 15");
  CHECK_ERROR(uri.integer("x", 0, 15), Usage, "2.5");
  CHECK_ERROR(uri.allow_only({"path", "n"}), Usage, "no option", "path, n");
}

TEST_CASE("a wrong URI says what to write") {
  const std::pair<const char*, const char*> cases[] = {
      {"", "has no name"},
      {"fak", "choose from fake, reference, usb, socket, dort, plugin, replay"},
      {"replay", "replay:path=..."},
      {"replay:run.rec", "is not option=value"},
      {"replay:path=a,path=b", "given twice"},
      {"replay:file=a", "it takes path"},
      {"plugin:path=", "needs the option path"},
      {"dort:index=-1", "from 0 to 255"},
      {"dort:lock_wait=nan", "lock_wait"},
      {"dort:program=", "needs the option program"},
  };
  for (const auto& entry : cases) CHECK_ERROR(open_device(entry.first), Usage, entry.second);
}

TEST_CASE("a registry takes further back ends, under new names") {
  DeviceRegistry registry = DeviceRegistry::builtin();
  registry.add(backend_named("mine", false, {}));
  CHECK(registry.open("mine")->capabilities().name == "fake");
  CHECK_ERROR(registry.add(backend_named("dort", false, {})), InvalidArgument, "already");
  CHECK_ERROR(registry.add({.name = "empty"}), InvalidArgument, "probe");
}

TEST_CASE("the default device is the reference or an attached one, and never the fake") {
  DeviceRegistry registry;
  registry.add(backend_named("fake", false, {}));
  registry.add(backend_named("unplugged", true, {false, "no cable"}));
  CHECK(registry.default_uri({.targets = {std::string(kReferenceTarget)}}) == "reference");
  CHECK_ERROR(registry.default_uri({}), DeviceUnavailable, "unplugged: no cable", "--device fake");
  registry.add(backend_named("board", true, {}));
  CHECK(registry.default_uri({}) == "board");
}

TEST_CASE("cards are found by both halves of their PCI ID") {
  const Scratch sysfs;
  const auto add = [&](const std::string& address, const char* vendor, const char* device) {
    sysfs.write("devices/" + address + "/vendor", vendor);
    sysfs.write("devices/" + address + "/device", device);
    std::filesystem::create_directory_symlink("../../../devices/" + address,
                                              sysfs / ("bus/pci/devices/" + address));
  };
  CHECK(find_cards(sysfs.path()).empty());
  std::filesystem::create_directories(sysfs / "bus/pci/devices/0000:09:00.0");
  add("0000:81:00.0", "0x20f5\n", "0xc001\n");
  add("0000:02:00.0", "0x20f5\n", "0xc002\n");
  add("0000:03:00.0", "0x8086\n", "0xc001\n");
  add("0000:01:00.0", "0x20f5\n", "0xc001\n");
  sysfs.write("devices/0000:01:00.0/current_link_speed", "16.0 GT/s PCIe\n");
  sysfs.write("devices/0000:01:00.0/current_link_width", "4\n");
  std::filesystem::create_symlink("../../bus/pci/drivers/some-driver",
                                  sysfs / "devices/0000:01:00.0/driver");

  const std::vector<PciCard> cards = find_cards(sysfs.path());
  REQUIRE(cards.size() == 2);
  CHECK(cards[0].address == "0000:01:00.0");
  CHECK(cards[0].driver == "some-driver");
  CHECK(cards[0].link_speed == "16.0 GT/s PCIe");
  CHECK(cards[0].link_width == "4");
  CHECK(cards[1].address == "0000:81:00.0");
  CHECK(cards[1].driver.empty());
}

}  // namespace calrt::test
