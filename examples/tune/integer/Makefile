OUT ?= build
CFLAGS ?= -O3
OBJECTS = $(addprefix $(OUT)/,main.o list.o matrix.o scanner.o crc.o)

$(OUT)/integer: $(OBJECTS)
	$(CC) $(CFLAGS) $^ -o $@

$(OUT)/%.o: %.c
	@mkdir -p $(OUT)
	$(CC) $(CFLAGS) -Wall -Werror -MMD -MP -c $< -o $@

-include $(OBJECTS:.o=.d)
