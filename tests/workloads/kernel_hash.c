/* kernel_hash ALGORITHM [SECONDS]: has the kernel hash zeros, in whichever module does that. */
#include "burn.h"

#include <linux/if_alg.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	static char zeros[1 << 16];
	struct sockaddr_alg address = { AF_ALG, .salg_type = "hash" };
	const int family = socket(AF_ALG, SOCK_SEQPACKET, 0);

	strncpy((char *)address.salg_name, argv[1], sizeof(address.salg_name) - 1);
	if (bind(family, (struct sockaddr *)&address, sizeof(address)) != 0)
		return 1;

	const int hash = accept(family, NULL, NULL);

	while (cpu_seconds() < seconds_to_run(argc - 1, argv + 1))
		if (write(hash, zeros, sizeof(zeros)) < 0)
			return 1;
	return 0;
}
