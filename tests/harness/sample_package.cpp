#include "harness/sample_package.h"

#include <stdexcept>

namespace calrt::test {
namespace {

// Tests refer to these by line number.
constexpr std::string_view kSampleModel = R"(calcc_ver: v9.1
device0: [synthetic]
device_memory_required: 64 MB

model_arch sample
model_type llm
n_batch 2
max_seq_len 128
n_layer 3
n_head 4
n_dim 5

dram_rsvd vaddr 0xc0000000 size 8589934592
sram_rsvd vaddr 0x08000000 size 4096
sync_rsvd vaddr 0x0a000000 size 20

param_blk0.bin offset 0x00000000 vaddr 0xc0000000 size 0x00000100 chip 00000000 00000000 00000001
param_blk0.bin offset 0x00000100 vaddr 0xc0000100 size 0x00000100 chip 00000000 00000000 00000001
param_blk1.bin offset 0x00000000 vaddr 0xc0000000 size 0x00000400 chip 00000000 00000000 00000002
)";

constexpr std::string_view kSampleDecode = R"(model_arch sample
smodel_type llm_decode
n_batch 2
calc_mchip mchip
calc_utype [cpu,ccu]
workload 17179869184 Byte

cpu_chip0_ping.bin chip 00000000 00000000 00000001
cpu_chip0_pong.bin chip 00000000 00000000 00000001
cpu_chip1_ping.bin chip 00000000 00000000 00000002
cpu_chip1_pong.bin chip 00000000 00000000 00000002

ccu_stack_config location dram
ccu0_chip0.elf location dram chip 00000000 00000000 00000001
ccu0_chip1.elf location dram chip 00000000 00000000 00000002

icsr cur_seq_len[0] offset 0x00000100
icsr cur_seq_len[1] offset 0x00000104
icsr past_kv_cur_seq_len[0] offset 0x00000140
icsr past_kv_cur_seq_len[1] offset 0x00000144
ibuf input_ids shape [2] type s32 vaddr 0xc0001000 0xc0011000 size 8
ibuf position_ids shape [2] type s32 vaddr 0xc0002000 0xc0012000 size 8
obuf logits shape [2,1,64] type bf16 vaddr 0xc0003000 0xc0013000 size 256
)";

// Its tensors share addresses with the decode graph's, as they may.
constexpr std::string_view kSamplePrefill = R"(smodel_type llm_prefill
n_batch 2
workload 0 Byte

cpu_chip0_ping.bin chip 00000000 00000000 00000001
cpu_chip0_pong.bin chip 00000000 00000000 00000001

icsr cur_seq_len[0] offset 0x00000100
icsr cur_seq_len[1] offset 0x00000104
icsr past_kv_cur_seq_len[0] offset 0x00000140
icsr past_kv_cur_seq_len[1] offset 0x00000144
ibuf input_ids shape [16] type token vaddr 0xc0001000 0xc0011000 size 64
ibuf position_ids shape [16] type uint32 vaddr 0xc0002000 0xc0012000 size 64
obuf logits shape [1,4,16,16] type bf16 vaddr 0xc0003000 0xc0013000 size 2048
)";

}  // namespace

SamplePackage::SamplePackage() {
  write(kModel, kSampleModel);
  write(kDecode, kSampleDecode);
  write(kPrefill, kSamplePrefill);
  write("param_blk0.bin", std::string(0x200, 'a'));
  write("param_blk1.bin", std::string(0x400, 'b'));
  for (const char* image : {"decode/ccu0_chip0.elf", "decode/ccu0_chip1.elf"}) {
    write(image, "\177ELF image");
  }
  for (const std::string stem : {"decode/cpu_chip0", "decode/cpu_chip1", "prefill/cpu_chip0"}) {
    write(stem + "_ping.bin", "stream");
    write(stem + "_pong.bin", "stream");
  }
}

void SamplePackage::edit(std::string_view file, std::string_view from, std::string_view to) const {
  std::string text = read_file(folder_ / file);
  const std::size_t at = from.empty() ? text.size() : text.find(from);
  if (at == std::string::npos) throw std::logic_error("the sample has no " + std::string(from));
  write(file, text.replace(at, from.size(), to));
}

}  // namespace calrt::test
