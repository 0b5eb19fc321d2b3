// Calls an exported function with the bytes of the files that it is given, and writes them back.
// The compiler is told EXPORT, a file to include; and CALL, in which `argument[n]` is the nth file.
#include EXPORT

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <type_traits>
#include <vector>

struct Argument {
    char *bytes;
    size_t size;

    template <class T> operator T() const {
        T value;
        std::memcpy(&value, std::is_pointer_v<T> ? (const void *)&bytes : bytes, sizeof value);
        return value;
    }
};

// What follows each argument, and must still do so afterwards.
constexpr char GUARD[64] = "This is past the end of the argument.";

int main(int count, char **words) {
    const int form = std::atoi(words[1]);
#ifdef SYCL_LANGUAGE_VERSION
    sycl::queue queue;
    const auto allocate = [&](size_t size) { return sycl::aligned_alloc_shared<char>(16, size, queue); };
#else
    using namespace ispc;
    const auto allocate = [](size_t size) { return new char[size]; };
#endif
    std::vector<Argument> argument;
    for (int index = 2; index < count; index++) {
        const size_t size = std::filesystem::file_size(words[index]);
        argument.push_back({allocate(size + sizeof GUARD), size});
        std::ifstream(words[index], std::ios::binary).read(argument.back().bytes, size);
        std::memcpy(argument.back().bytes + size, GUARD, sizeof GUARD);
    }
    const bool is_in_range = CALL;
    for (int index = 2; index < count; index++) {
        const auto [bytes, size] = argument[index - 2];
        if (std::memcmp(bytes + size, GUARD, sizeof GUARD) != 0) std::abort();
        std::ofstream(words[index], std::ios::binary).write(bytes, size);
    }
    return is_in_range ? 0 : 3;
}
