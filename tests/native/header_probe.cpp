// Uses the header rightly and wrongly, as `do=` says.
#include <regress_probe.h>

int main(int argc, char** argv) {
  return regress::run(argc, argv, [](regress::Probe& probe) {
    const int size = probe.integer("size", 8, -64, 64, 4);
    const std::string act = probe.choice("do", {"count", "near", "far", "nan", "infinite", "short", "unchecked",
                                                "unmeasured", "no-device", "throw", "two-words", "twice",
                                                "zero-time", "comma-locale"});
    probe.start(5, 2);
    if (act == "no-device") regress::no_device("unplugged");
    if (act == "throw") throw std::runtime_error("from a library");
    if (act == "two-words") probe.parameter("chip", "a b");
    if (act == "twice") probe.parameter("size", size);
    if (act == "comma-locale") {
      struct Comma : std::numpunct<char> {
        char do_decimal_point() const override { return ','; }
      };
      std::locale::global(std::locale(std::locale::classic(), new Comma));
    }

    // Step n "takes" n squared, from the slowest to the fastest.
    int n = 8;
    if (act != "unmeasured") probe.measure([&] { return --n, n * n; });
    if (act == "zero-time") probe.metric("gflops", INFINITY);

    std::vector<double> got{1, 100}, expected{1, 100};
    if (act == "near") got[1] = 101.4;
    if (act == "far") got[1] = 101.6;
    if (act == "nan") got[1] = NAN;
    if (act == "infinite") expected[1] = INFINITY;
    if (act == "short") got.pop_back();
    if (act != "unchecked") probe.check("y", got, expected, 0.5, 0.01);
  });
}
