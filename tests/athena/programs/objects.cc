// C++ with no precompiled library: constructors, virtual calls, and objects returned in place.
extern "C" int printf(const char *, ...);
extern "C" void *malloc(unsigned);

void *operator new(unsigned size) { return malloc(size); }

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

__attribute__((noipa)) Square grow(Square square) { return Square(square.area()); }

Square first(2), second = grow(first);
int (Shape::*method)() const = &Shape::area;

int main() {
  static Shape *shapes[] = {&first, &second, new Square(grow(second)), new Shape};
  for (Shape *shape : shapes) printf("%d\n", (shape->*method)());
}
