void print_squares(const char* redis, const char* state_dir);

int main(int count, char** words) {
    if (count != 3) return 2;
    print_squares(words[1], words[2]);
}
