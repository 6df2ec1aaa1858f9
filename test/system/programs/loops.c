/* loops: runs the same number of instructions every time, some hundred million. */
int main(void)
{
    for (volatile unsigned long i = 0; i < 20000000; i++)
        continue;
    return 0;
}
