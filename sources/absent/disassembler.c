/* Takes the place of Zydis and Capstone. It knows no machine, so listings show bytes. */
#include "sources/symbolize/disasm/decoder.h"

const char decoder_limits[] =
	"this ptop was built without a disassembler, which needs Zydis or Capstone";

struct disassembler *disassembler_open(UNUSED unsigned machine)
{
	return NULL;
}

bool disassembler_read(UNUSED struct disassembler *decoder, UNUSED const uint8_t *bytes,
		       UNUSED size_t size, UNUSED uint64_t address,
		       UNUSED struct instruction *instruction)
{
	return false;
}

void disassembler_close(UNUSED struct disassembler *decoder)
{
}
