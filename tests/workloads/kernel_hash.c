/* kernel_hash ALGORITHM MEGABYTES: has the kernel hash zeros, in whichever module does that. */
#include <linux/if_alg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	static char zeros[1 << 16];
	struct sockaddr_alg address = { AF_ALG, .salg_type = "hash" };
	const int family = socket(AF_ALG, SOCK_SEQPACKET, 0);

	if (argc < 3)
		return 2;
	strncpy((char *)address.salg_name, argv[1], sizeof(address.salg_name) - 1);
	if (bind(family, (struct sockaddr *)&address, sizeof(address)) != 0)
		return 1;

	const int hash = accept(family, NULL, NULL);

	for (long left = strtol(argv[2], NULL, 10) << 20; left > 0; left -= sizeof(zeros))
		if (write(hash, zeros, sizeof(zeros)) < 0)
			return 1;
	return 0;
}
