// C++ and its library: constructors, local statics, casts, exceptions and global containers.
#include <cstdint>
#include <cstdio>
#include <map>
#include <new>
#include <stdexcept>
#include <string>
#include <vector>

struct Shape {
  virtual int area() const { return 0; }
};

struct Square : Shape {
  int sides[20];
  Square(int side) {
    for (int &each : sides) each = side++;
  }
  Square(const Square &other) : Square(other.sides[1]) {}
  int area() const override { return sides[0] * sides[19]; }
};

struct alignas(64) Line {
  char bytes[64];
};

__attribute__((noipa)) Square grow(Square square) { return Square(square.area()); }

Square first(2), second = grow(first);
int (Shape::*method)() const = &Shape::area;
std::vector<Shape *> shapes = {&first, &second};
std::map<int, std::string> names;

__attribute__((noipa)) static void show_place(const char *name, const void *pointer) {
  printf("%s is %s chip\n", name,
         reinterpret_cast<uintptr_t>(pointer) >= 0x60000000 ? "off" : "on");
}

int main() {
  static Square local(grow(second));
  shapes.insert(shapes.end(), {&local, new Shape});
  for (Shape *shape : shapes) {
    int area = (shape->*method)();
    names[area % 7].append(dynamic_cast<Square *>(shape) ? "a square, " : "some other shape, ");
  }
  for (const auto &[key, name] : names) printf("%d: %s\n", key, name.c_str());
  try {
    shapes.at(9);
  } catch (const std::out_of_range &error) {
    puts(error.what());
  }
  try {
    show_place("too much", new char[100 << 20]);
  } catch (const std::bad_alloc &) {
    puts("too much");
  }
  show_place("an object", shapes.back());
  show_place("a string", names[0].data());
  show_place("an array", new (std::nothrow) int[5]);
  show_place("a line", new Line);
}
